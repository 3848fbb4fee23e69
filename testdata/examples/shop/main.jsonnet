local service = import 'service.libsonnet';

local withCache = true;

{
  namespace: { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } },

  web: service('web', 'registry.example/shop/web:' + std.extVar('release'), 8080) {
    container+:: {
      envFrom: [{ configMapRef: { name: 'settings' } }],
      [if withCache then 'env']: [{ name: 'CACHE_ADDRESS', value: 'cache:6379' }],
    },
  },

  cache: if withCache then service('cache', 'registry.example/valkey:8.1', 6379),
}

local tk = import 'tk';

function(replicas) {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'worker' },
  spec: {
    replicas: replicas,
    selector: { matchLabels: { app: 'worker' } },
    template: {
      metadata: { labels: { app: 'worker' } },
      spec: { containers: [{ name: 'worker', image: 'registry.example/worker:3', args: ['--queue', tk.env.spec.namespace] }] },
    },
  },
}

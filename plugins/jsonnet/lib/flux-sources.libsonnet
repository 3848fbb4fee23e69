// Builders for the sources of Flux's source-controller.
local base = import 'flux-base.libsonnet';
local nameOf = (import 'utils.libsonnet').urlToDefaultName;

local source(kind, name, interval, settings) =
  base.Object('source', kind, name).WithIntervalAndTimeout(interval).WithSuspend().withSettings(settings) { name:: null };

local pick(object, names) = { [name]: std.get(object, name) for name in names };

{
  // config: ref, verifySecret, recurseSubmodules, includes, credentialsSecret, ignore, suspend, timeout
  GitRepository(url, interval='5m')::
    source('GitRepository', nameOf(url), interval, { recurseSubmodules: 'boolean' }).WithCredentials().WithIgnore() {
      local setting = self.setting,
      local ref = setting('ref', 'object'),
      local keyring = setting('verifySecret', 'string'),
      local includes = setting('includes', 'object'),
      local refKinds = ['branch', 'tag', 'semver', 'commit'],

      assert ref == null || ref == {} || std.prune(pick(ref, refKinds)) != {} :
             'GitRepository %s: config.ref needs one of %s' % [self.GetName(), std.join(', ', refKinds)],

      spec_+:: {
        url: url,
        ref: if ref != null then pick(ref, refKinds),
        verify: if keyring != null then { mode: 'head', secretRef: { name: keyring } },
        include: if includes != null then [
          pick(includes[repository], ['fromPath', 'toPath']) { repository: { name: repository } }
          for repository in std.objectFields(includes)
        ],
      },
    },

  // config: insecure, region, credentialsSecret, ignore, suspend, timeout
  Bucket(bucketName, endpoint='s3.amazonaws.com', interval='5m')::
    source('Bucket', bucketName, interval, { insecure: 'boolean', region: 'string' }).WithCredentials().WithIgnore() {
      spec_+:: { bucketName: bucketName, endpoint: endpoint },
    },

  // config: passCredentials, credentialsSecret, suspend, timeout
  HelmRepository(url, interval='5m')::
    source('HelmRepository', nameOf(url), interval, { passCredentials: 'boolean' }).WithCredentials() {
      spec_+:: { url: url },
    },

  // config: version, valuesFiles, suspend, timeout. It also needs sourceRef::.
  HelmChart(chart, interval='5m')::
    source('HelmChart', chart, interval, { version: 'string', valuesFiles: 'array' }).WithLocalSourceRef() {
      spec_+:: { chart: chart },
    },
}

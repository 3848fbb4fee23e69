// What Flux's objects have in common. Users set fields of the hidden `config`;
// builders derive the hidden `spec_` from it, and `spec` is that without its
// empty fields.
{
  Object(group, kind, name, version='v1beta1'):: {
    local this = self,

    apiVersion: group + '.toolkit.fluxcd.io/' + version,
    kind: kind,
    metadata: { name: local chosen = std.get(this, 'name'); if chosen == null then name else chosen },
    spec+: std.prune(this.spec_),
    spec_:: {},
    config:: {},

    GetName():: this.metadata.name,
    GetKind():: this.kind,

    // setting returns a field of config, or null if it is unset, empty or false.
    setting(key, type)::
      local value = std.get(this.config, key);
      if std.member([null, '', false], value) then null
      else if std.type(value) == type then value
      else error '%s %s: config.%s must be of type %s' % [kind, this.GetName(), key, type],

    // withSettings copies fields of config, given with their types, into the spec.
    withSettings(types):: this {
      local final = self,
      spec_+:: std.mapWithKey(final.setting, types),
    },

    WithIntervalAndTimeout(interval):: this.withSettings({ timeout: 'string' }) { spec_+:: { interval: interval } },
    WithIgnore():: this.withSettings({ ignore: 'string' }),
    WithSuspend():: this.withSettings({ suspend: 'boolean' }),

    WithCredentials():: this {
      local final = self,
      spec_+:: { secretRef: { name: final.setting('credentialsSecret', 'string') } },
    },

    // sourceRef is a source object, or just its kind and name.
    WithLocalSourceRef():: this {
      local source = self.sourceRef,
      sourceRef:: error '%s %s: set sourceRef:: to its source' % [kind, self.GetName()],
      spec_+:: {
        sourceRef: {
          apiVersion: std.get(source, 'apiVersion'),
          kind: source.kind,
          name: if std.objectHas(source, 'name') then source.name else source.metadata.name,
        },
      },
    },
  },
}

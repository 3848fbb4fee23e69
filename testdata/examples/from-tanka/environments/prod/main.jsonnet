local settings = import 'settings.libsonnet';

{ web: settings('web', { env: (import 'tk').env.metadata.name }) }

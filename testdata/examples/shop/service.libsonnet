// A Deployment, and the Service in front of it.
function(name, image, port) {
  local this = self,
  local labels = { app: name },

  container:: { name: name, image: image, ports: [{ containerPort: port }] },

  deployment: {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: name },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels: labels }, spec: { containers: [this.container] } },
    },
  },

  service: {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: name },
    spec: { selector: labels, ports: [{ port: port }] },
  },
}

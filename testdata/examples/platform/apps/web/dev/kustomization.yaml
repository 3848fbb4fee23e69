resources:
- ../base
secretGenerator:
- name: web
  literals: [TOKEN=only-for-dev]

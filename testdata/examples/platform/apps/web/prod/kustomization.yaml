resources:
- ../base
- database.sops.yaml
secretGenerator:
- name: web
  envs: [web.sops.env]

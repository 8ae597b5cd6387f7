resources:
  - web.yaml
  - api.yaml
images:
  - name: web
    newName: two-services/web
  - name: api
    newName: two-services/api

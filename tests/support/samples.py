"""Manifests that many tests need."""

DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: web:1
"""
APP = {
    "Devfile.py": 'k8s_yaml(kustomize("app"))\n',
    "app/kustomization.yaml": "resources:\n  - web.yaml\n",
    "app/web.yaml": DEPLOYMENT,
}


def config_map(name, value="1", extra=""):
    return f'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n{extra}data:\n  a: "{value}"\n'

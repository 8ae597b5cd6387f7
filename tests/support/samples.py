"""Manifests that many tests need."""

import json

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


def secret(name="s", **values):
    return f"apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\nstringData: {json.dumps(values)}\n"


JOB = """\
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: migrate:1
"""
CLAIM = """\
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
"""
NO_WAIT = 'k8s_resource("web", pod_readiness="ignore")\n'


def crd(group):
    return f"""\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: things.{group}
spec:
  group: {group}
  scope: Namespaced
  names: {{kind: Thing, plural: things}}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {{type: object}}
"""


def thing(group, extra=""):
    return f"apiVersion: {group}/v1\nkind: Thing\nmetadata:\n  name: one\n{extra}"

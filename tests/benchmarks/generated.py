"""Generated trees: plain services, with no patches."""

OBJECTS_PER_SERVICE = 4
_SERVICE = {
    "deployment.yaml": """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: NAME
spec:
  replicas: 1
  selector:
    matchLabels:
      app: NAME
  template:
    metadata:
      labels:
        app: NAME
    spec:
      serviceAccountName: NAME
      containers:
        - name: server
          image: example.com/NAME:1.0
          ports:
            - containerPort: 8080
          env:
            - name: GREETING
              value: hello
          envFrom:
            - configMapRef:
                name: NAME
          readinessProbe:
            httpGet:
              path: /healthz
              port: 8080
          resources:
            requests:
              cpu: 100m
              memory: 64Mi
""",
    "service.yaml": """\
apiVersion: v1
kind: Service
metadata:
  name: NAME
spec:
  selector:
    app: NAME
  ports:
    - port: 80
      targetPort: 8080
""",
    "account.yaml": "apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: NAME\n",
    "settings.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: NAME\ndata:\n  LOG: info\n",
}


def write_kustomization(folder, namespace, services):
    """A namespace and its services."""
    files = {"namespace.yaml": f"apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {namespace}\n"}
    for name in (f"service-{number}" for number in range(services)):
        files |= {f"{name}/{file}": text.replace("NAME", name) for file, text in _SERVICE.items()}
    listed = "".join(f"  - {file}\n" for file in files)
    files["kustomization.yaml"] = f"namespace: {namespace}\nresources:\n{listed}"
    for file, text in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(text)

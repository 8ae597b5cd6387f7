from devloop import k8s_yaml, kustomize

k8s_yaml(kustomize("examples/shop/overlays/dev", min_version="5.1"))

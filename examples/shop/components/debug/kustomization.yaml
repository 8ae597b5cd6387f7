apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: web-settings
    behavior: merge
    literals:
      - LOG_LEVEL=debug

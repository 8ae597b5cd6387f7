"""Finding everything that a kustomize build reads, before it runs."""

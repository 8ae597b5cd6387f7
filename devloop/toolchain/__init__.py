"""Finding, probing, choosing and downloading kustomize, kubectl and helm."""

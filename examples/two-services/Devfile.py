# This file also works as a Tiltfile: `tilt up -f Devfile.py`.
# ruff: noqa: F821
allow_k8s_contexts("devloop-node")  # the throwaway cluster of tests/node/with-node

base = {"BASE": os.getenv("BASE_IMAGE", "busybox")}

# A save under web/site is copied into the running pods.
docker_build("two-services/web", "web", build_args=base, live_update=[sync("web/site", "/site")])

# A save under api builds a new image and replaces the pod.
docker_build("two-services/api", "api", build_args=base)

k8s_yaml(kustomize("k8s"))
k8s_resource("web", port_forwards="8080:8080")
k8s_resource("api", port_forwards="8081:8080")

"""Building images, getting them to the cluster, and updating running containers."""

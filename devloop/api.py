"""Every name that a Devfile has in scope."""

from devloop.config.blob import Blob
from devloop.config.builtins.commands import local
from devloop.config.builtins.control import exit, fail, include, load, load_dynamic, warn
from devloop.config.builtins.files import blob, listdir, read_file, watch_file, watch_settings
from devloop.config.builtins.yaml_sources import helm, k8s_yaml, kustomize

__all__ = [
    "Blob",
    "blob",
    "exit",
    "fail",
    "helm",
    "include",
    "k8s_yaml",
    "kustomize",
    "listdir",
    "load",
    "load_dynamic",
    "local",
    "read_file",
    "warn",
    "watch_file",
    "watch_settings",
]

"""Every name that a Devfile has in scope."""

from devloop.config.blob import Blob
from devloop.config.builtins.arguments import config
from devloop.config.builtins.commands import local
from devloop.config.builtins.control import exit, fail, include, load, load_dynamic, warn
from devloop.config.builtins.data import (
    decode_json,
    decode_yaml,
    decode_yaml_stream,
    encode_json,
    encode_yaml,
    encode_yaml_stream,
    read_json,
    read_yaml,
    read_yaml_stream,
)
from devloop.config.builtins.files import blob, listdir, read_file, watch_file, watch_settings
from devloop.config.builtins.filtering import filter_yaml
from devloop.config.builtins.legacy import (
    analytics_settings,
    disable_feature,
    disable_snapshots,
    enable_feature,
    experimental_analytics_report,
    experimental_metrics_settings,
    experimental_telemetry_cmd,
    local_git_repo,
    set_team,
    version_settings,
)
from devloop.config.builtins.structs import module, struct
from devloop.config.builtins.system import os, shlex, sys
from devloop.config.builtins.unsupported import (
    dc_resource,
    docker_compose,
    docker_prune_settings,
    v1alpha1,
)
from devloop.config.builtins.yaml_sources import helm, k8s_yaml, kustomize

__all__ = [
    "Blob",
    "analytics_settings",
    "blob",
    "config",
    "dc_resource",
    "decode_json",
    "decode_yaml",
    "decode_yaml_stream",
    "disable_feature",
    "disable_snapshots",
    "docker_compose",
    "docker_prune_settings",
    "enable_feature",
    "encode_json",
    "encode_yaml",
    "encode_yaml_stream",
    "exit",
    "experimental_analytics_report",
    "experimental_metrics_settings",
    "experimental_telemetry_cmd",
    "fail",
    "filter_yaml",
    "helm",
    "include",
    "k8s_yaml",
    "kustomize",
    "listdir",
    "load",
    "load_dynamic",
    "local",
    "local_git_repo",
    "module",
    "os",
    "read_file",
    "read_json",
    "read_yaml",
    "read_yaml_stream",
    "set_team",
    "shlex",
    "struct",
    "sys",
    "v1alpha1",
    "version_settings",
    "warn",
    "watch_file",
    "watch_settings",
]

"""Every name that a Devfile has in scope."""

from devloop.devfile.blob import Blob
from devloop.devfile.builtins.arguments import config
from devloop.devfile.builtins.cluster import (
    allow_k8s_contexts,
    ci_settings,
    k8s_context,
    k8s_namespace,
    secret_settings,
    update_settings,
)
from devloop.devfile.builtins.commands import local
from devloop.devfile.builtins.control import exit, fail, include, load, load_dynamic, warn
from devloop.devfile.builtins.data import (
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
from devloop.devfile.builtins.files import blob, listdir, read_file, watch_file, watch_settings
from devloop.devfile.builtins.filtering import filter_yaml
from devloop.devfile.builtins.image_builds import custom_build, default_registry, docker_build
from devloop.devfile.builtins.image_locators import k8s_image_json_path, k8s_kind
from devloop.devfile.builtins.legacy import (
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
from devloop.devfile.builtins.live_update import (
    fall_back_on,
    initial_sync,
    restart_container,
    run,
    sync,
)
from devloop.devfile.builtins.resources import (
    k8s_custom_deploy,
    k8s_resource,
    local_resource,
    test,
    trigger_mode,
    workload_to_resource_function,
)
from devloop.devfile.builtins.structs import module, struct
from devloop.devfile.builtins.system import os, shlex, sys
from devloop.devfile.builtins.unsupported import (
    dc_resource,
    docker_compose,
    docker_prune_settings,
    v1alpha1,
)
from devloop.devfile.builtins.values import (
    TRIGGER_MODE_AUTO,
    TRIGGER_MODE_MANUAL,
    exec_action,
    http_get_action,
    link,
    port_forward,
    probe,
    tcp_socket_action,
)
from devloop.devfile.builtins.yaml_sources import helm, k8s_yaml, kustomize

__all__ = [
    "TRIGGER_MODE_AUTO",
    "TRIGGER_MODE_MANUAL",
    "Blob",
    "allow_k8s_contexts",
    "analytics_settings",
    "blob",
    "ci_settings",
    "config",
    "custom_build",
    "dc_resource",
    "decode_json",
    "decode_yaml",
    "decode_yaml_stream",
    "default_registry",
    "disable_feature",
    "disable_snapshots",
    "docker_build",
    "docker_compose",
    "docker_prune_settings",
    "enable_feature",
    "encode_json",
    "encode_yaml",
    "encode_yaml_stream",
    "exec_action",
    "exit",
    "experimental_analytics_report",
    "experimental_metrics_settings",
    "experimental_telemetry_cmd",
    "fail",
    "fall_back_on",
    "filter_yaml",
    "helm",
    "http_get_action",
    "include",
    "initial_sync",
    "k8s_context",
    "k8s_custom_deploy",
    "k8s_image_json_path",
    "k8s_kind",
    "k8s_namespace",
    "k8s_resource",
    "k8s_yaml",
    "kustomize",
    "link",
    "listdir",
    "load",
    "load_dynamic",
    "local",
    "local_git_repo",
    "local_resource",
    "module",
    "os",
    "port_forward",
    "probe",
    "read_file",
    "read_json",
    "read_yaml",
    "read_yaml_stream",
    "restart_container",
    "run",
    "secret_settings",
    "set_team",
    "shlex",
    "struct",
    "sync",
    "sys",
    "tcp_socket_action",
    "test",
    "trigger_mode",
    "update_settings",
    "v1alpha1",
    "version_settings",
    "warn",
    "watch_file",
    "watch_settings",
    "workload_to_resource_function",
]

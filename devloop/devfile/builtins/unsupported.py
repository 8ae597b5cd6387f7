"""What devloop does not carry out. It loads, and a warning says what will not happen."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from devloop.devfile.builtin import builtin, context, refuse
from devloop.devfile.builtins.structs import Module, Struct
from devloop.devfile.extensions import DeclaredExtensions, Extension, ExtensionRepo
from devloop.diagnostics import Diagnostic

# What will not happen, and what to do instead.
_COMPOSE = (
    "Docker Compose services will not be started",
    'run them with local_resource("compose", serve_cmd="docker compose up")',
)
_PRUNING = ("old images will not be pruned", "run `docker image prune` now and then")
_BUTTONS = (
    "buttons will not be shown, so their commands will not run",
    "use local_resource() with auto_init=False and trigger_mode=TRIGGER_MODE_MANUAL",
)
_OBJECTS = {
    "ui_button": _BUTTONS,
    "cmd": ("commands of v1alpha1.cmd() will not run", "use local_resource()"),
    "config_map": ("v1alpha1.config_map() will store nothing", "use config.define_string()"),
    "file_watch": ("v1alpha1.file_watch() will watch nothing", "use watch_file() or `deps`"),
    "kubernetes_apply": ("v1alpha1.kubernetes_apply() will deploy nothing", "use k8s_yaml()"),
    "kubernetes_discovery": (
        "v1alpha1.kubernetes_discovery() will follow no pods",
        "use k8s_resource() with `extra_pod_selectors`",
    ),
}
_VALUES = """
    config_map_disable_source disable_source exec_action forward handler http_get_action
    http_header ignore_def kubernetes_apply_cmd kubernetes_discovery_template_spec
    kubernetes_image_locator kubernetes_image_object_descriptor kubernetes_watch_ref label_selector
    label_selector_requirement object_selector pod_log_stream_template_spec
    port_forward_template_spec probe restart_on_spec start_on_spec tcp_socket_action
    ui_bool_input_spec ui_choice_input_spec ui_component_location ui_hidden_input_spec
    ui_input_spec ui_text_input_spec
"""


def _warn(message: str, fix: str) -> None:
    current = context()
    current.notes.append(Diagnostic("not-supported", message, current.site().span(), help=fix))


@builtin
def docker_compose(*args: Any, **kwargs: Any) -> None:
    """Not carried out."""
    _warn(*_COMPOSE)


@builtin
def dc_resource(*args: Any, **kwargs: Any) -> None:
    """Not carried out."""
    _warn(*_COMPOSE)


@builtin
def docker_prune_settings(
    disable: bool = False,
    max_age_mins: int = 360,
    num_builds: int = 0,
    interval_hrs: int = 1,
    keep_recent: int = 2,
) -> None:
    """devloop never prunes images, which is what `disable=True` asks for."""
    if not disable:
        _warn(*_PRUNING)


def _value(*args: Any, **fields: Any) -> Struct:
    return Struct(**fields)


def _object(kind: str) -> Callable[..., None]:
    @builtin
    def register(*args: Any, **fields: Any) -> None:
        _warn(*(_BUTTONS if fields.get("start_on") else _OBJECTS[kind]))

    return register


class _V1alpha1(Module):
    @staticmethod
    @builtin
    def extension_repo(
        name: str,
        labels: Mapping[str, str] | None = None,
        annotations: Mapping[str, str] | None = None,
        url: str = "",
        ref: str = "",
        load_host: str = "",
        git_subpath: str = "",
    ) -> None:
        """Declare a repository of extensions. The one named `default` serves `ext://NAME`."""
        if not url:
            refuse("url", "extension_repo() needs a `url`", "give a git URL, or file:///a/folder")
        repo = ExtensionRepo(url, ref, load_host, git_subpath)
        context().state(DeclaredExtensions).repos[name] = repo

    @staticmethod
    @builtin
    def extension(
        name: str,
        labels: Mapping[str, str] | None = None,
        annotations: Mapping[str, str] | None = None,
        repo_name: str = "",
        repo_path: str = "",
        args: Sequence[str] = (),
    ) -> None:
        """Make `ext://name` stand for a folder of a declared repository."""
        current = context()
        reminder = Diagnostic(
            "not-supported",
            f"the extension {name} will not run, since nothing loads it",
            current.site().span(),
            help=f'add include("ext://{name}")',
        )
        current.notes.append(reminder)
        current.state(DeclaredExtensions).extensions[name] = Extension(
            repo_name, repo_path, reminder
        )


v1alpha1 = _V1alpha1(
    "v1alpha1",
    None,
    **{kind: _object(kind) for kind in _OBJECTS},
    **dict.fromkeys(_VALUES.split(), _value),
)

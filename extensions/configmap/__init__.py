"""ConfigMaps from files and dicts, as `kubectl create configmap` makes them."""

from collections.abc import Mapping

from devloop import Blob, k8s_yaml
from devloop.sdk import builtin, refuse

from .. import _entries
from .._entries import Entries, Files

__all__ = ["configmap_create", "configmap_from_dict", "configmap_yaml"]


@builtin
def configmap_yaml(
    name: str,
    namespace: str = "",
    from_file: Files = None,
    watch: bool = True,
    from_env_file: str | None = None,
) -> Blob:
    """A ConfigMap of files, or of the variables in an env file."""
    if bool(from_file) == bool(from_env_file):
        message = "a ConfigMap takes either `from_file` or `from_env_file`"
        refuse("from_env_file", message, "give exactly one of them")
    files = _entries.from_files(from_file or None, watch)
    return _config_map(name, namespace, [*files, *_entries.from_env_file(from_env_file, watch)])


@builtin
def configmap_create(
    name: str,
    namespace: str = "",
    from_file: Files = None,
    watch: bool = True,
    from_env_file: str | None = None,
) -> None:
    """Add configmap_yaml() to the project."""
    k8s_yaml(configmap_yaml(name, namespace, from_file, watch, from_env_file))


@builtin
def configmap_from_dict(
    name: str, namespace: str = "", inputs: Mapping[str, object] | None = None
) -> Blob:
    """A ConfigMap of these keys and values."""
    return _config_map(name, namespace, _entries.from_dict(inputs))


def _config_map(name: str, namespace: str, entries: Entries) -> Blob:
    text, binary = {}, {}
    for key, value in _entries.checked(entries).items():
        try:
            text[key] = value.decode()
        except UnicodeDecodeError:
            binary[key] = _entries.to_base64(value)
    return _entries.manifest("ConfigMap", name, namespace, data=text, binaryData=binary)

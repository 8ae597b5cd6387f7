"""Secrets from files and dicts, as `kubectl create secret` makes them."""

import json
from collections.abc import Mapping

from devloop import Blob, k8s_yaml, local, read_file
from devloop.sdk import builtin, hide, listing, refuse

from .. import _entries
from .._entries import Entries, Files

__all__ = [
    "secret_create_docker_registry",
    "secret_create_docker_registry_ecr",
    "secret_create_generic",
    "secret_create_tls",
    "secret_from_dict",
    "secret_yaml_docker_registry",
    "secret_yaml_docker_registry_ecr",
    "secret_yaml_generic",
    "secret_yaml_registry",
    "secret_yaml_tls",
]

_DOCKER_HUB = "https://index.docker.io/v1/"
_REGISTRY_TYPE = "kubernetes.io/dockerconfigjson"
_REGISTRY_FLAGS = ("docker-username", "docker-password", "docker-email", "docker-server")


@builtin
def secret_yaml_generic(
    name: str,
    namespace: str = "",
    from_file: Files = None,
    secret_type: str | None = None,
    from_env_file: str | None = None,
) -> Blob:
    """A Secret of files, or of the variables in an env file."""
    if not from_file and not from_env_file:
        refuse("from_file", "the Secret has no source", "give `from_file` or `from_env_file`")
    entries = [*_entries.from_files(from_file or None), *_entries.from_env_file(from_env_file)]
    return _secret(name, namespace, entries, secret_type)


@builtin
def secret_from_dict(
    name: str, namespace: str = "", inputs: Mapping[str, object] | None = None
) -> Blob:
    """A Secret of these keys and values."""
    return _secret(name, namespace, _entries.from_dict(inputs))


@builtin
def secret_yaml_tls(name: str, cert: str, key: str, namespace: str = "") -> Blob:
    """A TLS Secret of two PEM files."""
    entries = {"tls.crt": bytes(read_file(cert)), "tls.key": bytes(read_file(key))}
    if b"CERTIFICATE-----" not in entries["tls.crt"]:
        refuse("cert", f"{cert} holds no certificate", "give a PEM file", 1)
    if b"PRIVATE KEY-----" not in entries["tls.key"]:
        refuse("key", f"{key} holds no private key", "give a PEM file", 2)
    return _secret(name, namespace, entries.items(), "kubernetes.io/tls")


@builtin
def secret_yaml_registry(
    name: str, namespace: str = "", flags_dict: Mapping[str, str | Blob] | None = None
) -> Blob:
    """An image pull Secret, from the flags of `kubectl create secret docker-registry`."""
    flags = {flag: str(value) for flag, value in (flags_dict or {}).items()}
    username, password, email, server = (flags.pop(flag, "") for flag in _REGISTRY_FLAGS)
    hide([password])
    file = flags.pop("from-file", None)
    if flags or not (file or (username and password)):
        message = "a registry Secret needs a username and a password, or a file"
        fix = f"the keys are {listing([*_REGISTRY_FLAGS, 'from-file'], 5)}"
        refuse("flags_dict", f"{listing(flags)} is not a known flag" if flags else message, fix, 2)
    if file:
        source = file if "=" in file else f".dockerconfigjson={file}"
        return _secret(name, namespace, _entries.from_files(source), _REGISTRY_TYPE)
    login = {"username": username, "password": password, **({"email": email} if email else {})}
    login["auth"] = _entries.to_base64(f"{username}:{password}".encode())
    text = json.dumps({"auths": {server or _DOCKER_HUB: login}}, separators=(",", ":"))
    return _secret(name, namespace, [(".dockerconfigjson", text.encode())], _REGISTRY_TYPE)


@builtin
def secret_yaml_docker_registry(
    name: str, username: str, password: str, server: str = "", namespace: str = ""
) -> Blob:
    """An image pull Secret, for Docker Hub unless a server is given."""
    flags = {"docker-username": username, "docker-password": password, "docker-server": server}
    return secret_yaml_registry(name, namespace, flags)


@builtin
def secret_yaml_docker_registry_ecr(
    name: str, account_id: str = "", region: str = "", namespace: str = ""
) -> Blob:
    """An image pull Secret for Amazon ECR, from the `aws` command."""
    account_id = account_id or _aws("sts get-caller-identity --query Account --output text")
    region = region or _aws("configure get region")
    server = f"{account_id}.dkr.ecr.{region}.amazonaws.com"
    password = _aws("ecr get-login-password", "--region", region)
    return secret_yaml_docker_registry(name, "AWS", password, server, namespace)


@builtin
def secret_create_generic(
    name: str,
    namespace: str = "",
    from_file: Files = None,
    secret_type: str | None = None,
    from_env_file: str | None = None,
) -> None:
    """Add secret_yaml_generic() to the project."""
    k8s_yaml(secret_yaml_generic(name, namespace, from_file, secret_type, from_env_file))


@builtin
def secret_create_tls(name: str, cert: str, key: str, namespace: str = "") -> None:
    """Add secret_yaml_tls() to the project."""
    k8s_yaml(secret_yaml_tls(name, cert, key, namespace))


@builtin
def secret_create_docker_registry(
    name: str, username: str, password: str, server: str = "", namespace: str = ""
) -> None:
    """Add secret_yaml_docker_registry() to the project."""
    k8s_yaml(secret_yaml_docker_registry(name, username, password, server, namespace))


@builtin
def secret_create_docker_registry_ecr(
    name: str, account_id: str = "", region: str = "", namespace: str = ""
) -> None:
    """Add secret_yaml_docker_registry_ecr() to the project."""
    k8s_yaml(secret_yaml_docker_registry_ecr(name, account_id, region, namespace))


def _aws(words: str, *arguments: str) -> str:
    return str(local(["aws", *words.split(), *arguments], quiet=True, echo_off=True)).strip()


def _secret(name: str, namespace: str, entries: Entries, kind: str | None = None) -> Blob:
    entries = list(entries)
    for key, value in entries:
        hide({key: value.decode(errors="replace")})
    data = {key: _entries.to_base64(value) for key, value in _entries.checked(entries).items()}
    return _entries.manifest("Secret", name, namespace, data=data, type=kind)

"""The entries of a ConfigMap or a Secret, gathered as `kubectl create` gathers them."""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from devloop import Blob, encode_yaml, listdir, os, read_file
from devloop.sdk import Span, as_list, reject

Files = str | Sequence[str] | None
Entries = Iterable[tuple[str, bytes]]

_KEY = re.compile(r"(?!\.\.|\.$)[-._a-zA-Z0-9]{1,253}")
_KEY_HELP = "a key has only letters, digits, `-`, `_` and `.`"


def from_files(sources: Files, watch: bool = True) -> Entries:
    """Each source is a file, `key=file`, or a folder of files."""
    for source in (part for listed in as_list(sources) for part in listed.split(",")):
        key, _, written = source.rpartition("=")
        path = Path(os.path.abspath(written))
        if key or not path.is_dir():
            yield key or path.name, _read(path, watch)
            continue
        for file in map(Path, listdir(path)) if watch else sorted(path.iterdir()):
            if file.is_file() and not file.is_symlink():
                yield file.name, _read(file, watch)


def from_env_file(written: str | None, watch: bool = True) -> Iterator[tuple[str, bytes]]:
    """Values are taken as they stand, quotes and all. A bare name takes the environment's value."""
    if not written:
        return
    path = Path(os.path.abspath(written))
    lines = _read(path, watch).removeprefix(b"\xef\xbb\xbf").splitlines()
    for number, line in enumerate(map(bytes.lstrip, lines), 1):
        if line and not line.startswith(b"#"):
            name, has_value, value = line.partition(b"=")
            if not _KEY.fullmatch(key := name.decode(errors="replace")):
                # Without its text, which may be part of a secret.
                reject("this line is not KEY=VALUE", _KEY_HELP, Span(path, number))
            yield key, value if has_value else os.getenv(key, "").encode()


def from_dict(inputs: Mapping[str, object] | None) -> Entries:
    return [(key, str(value).encode()) for key, value in (inputs or {}).items()]


def checked(entries: Entries) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    for key, value in entries:
        if not _KEY.fullmatch(key):
            reject(f"`{key}` is not a valid key", _KEY_HELP)
        if key in found:
            reject(f"the key `{key}` is given twice", "give a file another key with `key=path`")
        found[key] = value
    return found


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def manifest(kind: str, name: str, namespace: str, **fields: Any) -> Blob:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    given = {field: value for field, value in fields.items() if value}
    return encode_yaml({"apiVersion": "v1", "kind": kind, "metadata": metadata, **given})


def _read(path: Path, watch: bool) -> bytes:
    return bytes(read_file(path)) if watch or not path.is_file() else path.read_bytes()

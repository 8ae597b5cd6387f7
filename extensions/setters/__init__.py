"""kpt-style setters: fill the fields marked `# kpt-set: nginx:${tag}`."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from devloop import Blob, blob, os, read_file, read_yaml
from devloop.sdk import as_list, builtin, listing, nearest, refuse, reject

from .filling import fill
from .marks import marks_in

__all__ = ["setters"]

File = str | PathLike[str]


class Setters:
    """A step for `preprocess=`. `apply` does the same for plain files."""

    def __init__(self, values: Mapping[str, Any], marker: str) -> None:
        self._values, self._marker = dict(values), marker
        self._marked: set[str] = set()

    def __call__(self, path: Path, text: str) -> str:
        marks = marks_in(path, text, self._marker)
        self._marked.update(name for mark in marks for name in mark.names)
        return fill(text, marks, self._values)

    def finish(self) -> None:
        """Every setter must have marked something in the files since the last call of this."""
        marked, self._marked = self._marked, set()
        for name in (name for name in self._values if name not in marked):
            fix = f"mark a field with `# {self._marker}: ${{{name}}}`"
            if guess := nearest(name, marked):
                fix = f"did you mean `{guess}`?"
            elif marked:
                fix += f", or use {listing(sorted(marked), 10)}"
            reject(f"the setter `{name}` marks nothing", fix)

    def apply(self, yaml: File | Blob | Sequence[File | Blob]) -> Blob:
        """These files or Blobs, filled in, for k8s_yaml()."""
        texts = []
        for item in as_list(yaml):
            is_blob = isinstance(item, Blob)
            path = Path("(blob)" if is_blob else os.path.abspath(item))
            text = decoded(bytes(item if is_blob else read_file(item)))[0]
            texts.append(self(path, text).removesuffix("\n") + "\n")
        self.finish()
        return blob("---\n".join(texts))


def decoded(data: bytes) -> tuple[str, bytes, str]:
    """The text with its line ends as they are, its byte order mark, and its encoding."""
    marks = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be", b"\xef\xbb\xbf": "utf-8"}
    mark = next(filter(data.startswith, marks), b"")
    encoding = marks.get(mark, "utf-8")
    return data[len(mark) :].decode(encoding, "surrogateescape"), mark, encoding


def _as_written(path: Path, data: dict[str, Any]) -> dict[str, Any]:
    """A ConfigMap's values are text, so an unquoted 1.10 or `on` must not become 1.1 or true."""
    text = decoded(bytes(read_file(path)))[0]
    for name, value in data.items():
        line = re.search(rf"(?m)^ +{re.escape(name)}: +([\w.+-]+)\s*(#.*)?$", text)
        if line and isinstance(value, int | float):
            data[name] = line[1]
    return data


@builtin
def setters(values: Mapping[str, Any] | File, marker: str = "kpt-set") -> Setters:
    """`values` is a dict, or the path of a ConfigMap whose `data` holds them, as kpt has it."""
    if not isinstance(values, Mapping):
        file = read_yaml(values)
        if not isinstance(file, dict) or not isinstance(file.get("data"), dict):
            fix = "write a ConfigMap with a line under `data` for each setter"
            refuse("values", f"{fspath(values)} holds no setters", fix, 0)
        values = _as_written(Path(os.path.abspath(values)), file["data"])
    for name, value in values.items():
        if not isinstance(value, str | int | float | list | tuple):
            fix = "give a string, a number, a boolean or a list; use str() on a Blob"
            refuse("values", f"the setter `{name}` cannot be a {type(value).__name__}", fix, 0)
    if not marker.strip():
        refuse("marker", "the marker is empty", 'give a word, such as "kpt-set"', 1)
    return Setters(values, marker)

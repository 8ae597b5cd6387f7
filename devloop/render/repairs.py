"""Files that the chosen kustomize would misread, rewritten for the staged copy."""

import json
import re
import weakref
from dataclasses import dataclass
from pathlib import Path

from devloop.diagnostics import Diagnostic, Problem, Span
from devloop.manifests import anchors
from devloop.manifests.objects import copy, dig
from devloop.manifests.reader import MAX_DEPTH, YamlError, decode
from devloop.manifests.yaml_file import Place, YamlFile
from devloop.render.scan.tree import KUSTOMIZATION_NAMES, Kustomization, Tree
from devloop.toolchain.binary import Binary
from devloop.toolchain.versions import Range

_SOUND_ANCHORS = Range(">=5.0.0")
_SOUND_SEPARATORS = Range(">=4.4.1")
_LOOSE_SEPARATOR = re.compile(r"\n---[ \t]+(#.*)?(?=\n)")
_LONE_RETURN = re.compile(rb"\r(?!\n)")
_INLINE_FIELDS = (
    "patches.*.patch",
    "patchesJson6902.*.patch",
    "patchesStrategicMerge.*",
    "generators.*",
    "transformers.*",
)
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


@dataclass(frozen=True)
class _Oddities:
    encoding: bool = False
    separator_line: int = 0
    alias: Span | None = None


_oddities: weakref.WeakKeyDictionary[YamlFile, _Oddities] = weakref.WeakKeyDictionary()
_NONE = _Oddities()


def preprocessed(tree: Tree) -> dict[Path, bytes]:
    return {path: file.data for path, file in tree.files.items() if file.original is not None}


def repairs(tree: Tree, binary: Binary) -> tuple[dict[Path, bytes], list[Diagnostic]]:
    """What to stage in place of the user's files, and the notes that say so.

    Raises Problem for a file over a limit, which could make kustomize exhaust the machine.
    """
    edits, announced = {}, []
    old_anchors = not binary.surely_is(_SOUND_ANCHORS)
    old_separators = not binary.surely_is(_SOUND_SEPARATORS)
    for path, file in tree.files.items():
        odd = _oddities.get(file) or _inspect(file)
        if odd is _NONE or path in tree.remote_files:
            continue
        if odd.encoding or (odd.separator_line and old_separators):
            edits[path] = _LOOSE_SEPARATOR.sub("\n---", file.text).encode()
            announced.append(_resaved(file.line_span(odd.separator_line or 1)))
        if odd.alias and old_anchors and path.name not in KUSTOMIZATION_NAMES:
            edits[path] = anchors.expand(file)
            announced.append(_expanded(binary, odd.alias))
    for owner in tree.kustomizations.values() if old_anchors else []:
        if inline := [] if owner.is_remote else _inline_with_aliases(owner):
            assert owner.top
            fields = copy(owner.top.value)
            for place, file in inline:
                dig(fields, *place.path[:-1])[place.path[-1]] = anchors.expand(file).decode()
                announced.append(_expanded(binary, place.span()))
            edits[owner.top.file.path] = json.dumps(fields, ensure_ascii=False).encode()
    for reference in tree.references("env"):
        data = tree.states[reference.path].data or b""
        if _oddly_encoded(data):
            try:
                edits[reference.path] = decode(data).encode()
            except YamlError:
                continue
            announced.append(_resaved(reference.place.span()))
    return edits, announced


def _inline_with_aliases(owner: Kustomization) -> list[tuple[Place, YamlFile]]:
    texts = (place for place in owner.select(*_INLINE_FIELDS) if isinstance(place.value, str))
    files = ((place, YamlFile(place.file.path, place.value.encode())) for place in texts)
    return [(place, file) for place, file in files if _inspect(file).alias]


def _expanded(binary: Binary, span: Span) -> Diagnostic:
    return Diagnostic(
        "anchors-expanded",
        f"kustomize {binary.engine or 'before 5.0'} mishandles YAML anchors and merge "
        "keys, so devloop expands them in a private copy",
        span,
        help="nothing is needed here; kustomize 5.0 or newer takes the files as they are",
    )


def _oddly_encoded(data: bytes) -> bool:
    return data.startswith(_UTF16_MARKS) or (b"\r" in data and bool(_LONE_RETURN.search(data)))


def _inspect(file: YamlFile) -> _Oddities:
    try:
        if "[" * MAX_DEPTH in file.text or " " * MAX_DEPTH in file.text:
            _ = file.values
        loose = _LOOSE_SEPARATOR.search(file.text)
        line = file.text.count("\n", 0, loose.end()) + 1 if loose else 0
        odd = _Oddities(_oddly_encoded(file.data), line, anchors.first_alias(file))
    except Problem as problem:
        if problem.diagnostic.code == "yaml-limit":
            raise
        odd = _NONE  # kustomize is the judge of whether it is broken
    _oddities[file] = _NONE if odd == _NONE else odd
    return _oddities[file]


def _resaved(span: Span) -> Diagnostic:
    return Diagnostic(
        "file-normalised",
        "this kustomize would lose part of a file because of its encoding, "
        "line ends or document separators, so devloop gives it a plain UTF-8 copy",
        span,
        help="save it as UTF-8 with bare `---` lines, so that kustomize alone reads all of it",
    )

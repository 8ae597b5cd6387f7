"""A file's content is not what kustomize can read. It seldom names the file, and never the line."""

import re
from collections.abc import Iterator

from devloop.diagnostics import Diagnostic, Problem
from devloop.manifests import anchors
from devloop.manifests.objects import walk
from devloop.manifests.reader import YamlError, parse
from devloop.manifests.scalars import resolve
from devloop.manifests.yaml_file import Place, YamlFile
from devloop.render.failures.failure import Failure, Rules
from devloop.render.failures.identity import ID, parse_id
from devloop.render.scan.locate import definitions

rules = Rules()

_NUMBER_KEY = re.compile(rb"[\s{,][0-9.]+ *:\s")
_SMALL = 4000
_NODE_KINDS = {"Sequence": "a list", "Mapping": "a mapping", "Scalar": "a single value"}


def _likeliest_files(failure: Failure) -> Iterator[YamlFile]:
    """Those that the error names, then the rest, smallest first since people edit those."""
    tree = failure.tree
    named = [
        tree.files[reference.path]
        for _, reference in failure.references()
        if reference.path in tree.files and reference.written in failure.stderr
    ]
    tops = [tree.files[owner.paths[0]] for owner in failure.suspects if owner.paths]
    inline = [patch.file for patch in failure.patches()]
    rest = sorted(tree.files.values(), key=lambda file: len(file.data))
    yield from dict.fromkeys([*named, *tops, *inline, *rest])


@rules.on(r'line (\d+): (?:mapping )?key "(.*?)" already (?:defined at line (\d+)|set)')
def _duplicate_key(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    for file in _likeliest_files(failure):
        has_key_twice = file.data.count(match[2].encode()) > 1
        for index, document in enumerate(file.documents if has_key_twice else []):
            # The error counts lines from the document's start, which spares the others a parse.
            near = document.text.split("\n")[max(int(match[1]) - 3, 0) : int(match[1]) + 2]
            is_small = len(document.text) < _SMALL and document.text.count(match[2]) > 1
            if not (is_small or any(match[2] in line for line in near)) or file.fault():
                continue
            for path, first, again in file.positions(index).duplicates:
                if path[-1] != match[2]:
                    continue
                return Diagnostic(
                    "duplicate-key",
                    f"the key `{path[-1]}` stands twice in one mapping",
                    file.span(index, again),
                    related=(file.span(index, first, "first here"),),
                    help="put a line of `---` between the two objects"
                    if path in (("apiVersion",), ("kind",))
                    else "merge the two; if a new list item was meant, start it with `- `",
                )
    return None


@rules.on(r'"kind":"(\w+)".*unsupported type: map\[interface|unknown anchor|merge key')
def _unusual_key(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    kinds = re.findall(r'"kind":"(\w+)"', failure.cause)
    for file in _likeliest_files(failure):
        suspects = set(kinds) if _NUMBER_KEY.search(file.data) else set()
        for top in (place for kind in suspects for place in file.of_kind(kind)):
            found = file.positions(top.document)
            for path in sorted(found.unquoted_keys, key=found.keys.__getitem__):
                if type(resolve(str(path[-1]))) in (int, float):
                    message = f"the key {path[-1]} is a number, and keys must be strings"
                    span = file.span(top.document, found.keys[path])
                    return Diagnostic("wrong-type", message, span, help=f'write "{path[-1]}"')
    for file in failure.tree.files.values() if "merge key" in match[0] else []:
        for top in file.matching("<<"):
            for _, _, again in file.positions(top.document).duplicates:
                span, fix = file.span(top.document, again), "write `<<: [*first, *second]`"
                return Diagnostic("duplicate-key", "a mapping has two merge keys", span, help=fix)
    for file in failure.tree.read("resource", "patch"):
        if (
            file.path in failure.tree.remote_files
            and not file.fault()
            and anchors.first_alias(file)
        ):
            message = "this kustomize cannot read the YAML anchors in a remote file"
            fix = "use kustomize 5.0 or newer, or copy the file into the project"
            return Diagnostic("renderer-bug", message, anchors.first_alias(file), help=fix)
    return None


@rules.on(r"missing (?:kind|metadata.name|Resource metadata)|'Kind' is missing|into Go value")
def _not_an_object(failure: Failure, _match: re.Match[str]) -> Diagnostic | None:
    manifests = set(failure.tree.read("resource", "plugin"))
    manifests |= {p.file for p in failure.patches() if p.field == "patchesstrategicmerge"}
    for file in (file for file in _likeliest_files(failure) if file in manifests):
        try:
            _ = file.objects
        except Problem as problem:
            return problem.diagnostic
    return None


def labels_in_a_list(failure: Failure) -> Diagnostic | None:
    for file in _likeliest_files(failure):
        for top in file.matching(r"(labels|annotations):\s*(\n\s*- |\[)"):
            for place in (*top.select("metadata.labels"), *top.select("metadata.annotations")):
                if isinstance(place.value, list):
                    return _wrong_shape(place, "Mapping")
    return None


@rules.on(rf"considering field '(.*?)' of object ({ID}).*?expected:? (\w+)(?:Node| or mapping)")
def _wrong_shape_at(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    for place in definitions(failure.tree, parse_id(match[2])[0]):
        for step in match[1].replace("[]", "").split("/"):
            inner = (item.at(step) for item in [place, *place.select("*")])
            place = next((found for found in inner if found.value is not None), place)
        return _wrong_shape(place, match[3])
    return None


@rules.on(r"expected:? (\w+)Node.*?(?:node contents:\n|value: \{)(.*)")
def _wrong_shape_of(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    try:
        dumped = parse(match[2].removesuffix("}") if "value: {" in match[0] else match[2])
    except YamlError:
        return None
    for file in _likeliest_files(failure) if dumped else []:
        for top in file.matching(r"\S"):
            for path, value in walk(top.value):
                if value == dumped[0] and (not path or isinstance(path[-1], str)):
                    return _wrong_shape(top.at(*path), match[1])
    return None


def _wrong_shape(place: Place, node_kind: str) -> Diagnostic:
    wanted = _NODE_KINDS.get(node_kind.title(), node_kind)
    fix = "start each entry with `- `" if wanted == "a list" else "write `key: value`, without `- `"
    subject = f"`{place.path[-1]}`" if place.path else "this document"
    return Diagnostic("wrong-type", f"{subject} must be {wanted}", place.key_span(), help=fix)


@rules.on(r"(?i)yaml|invalid character|document separator")
def _syntax(failure: Failure, _: re.Match[str]) -> Diagnostic | None:
    return next(filter(None, (file.fault() for file in _likeliest_files(failure))), None)

"""YAML and JSON, to values and back."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from devloop.devfile.blob import Blob, file_of
from devloop.devfile.builtin import builtin, context, refuse
from devloop.devfile.builtins.files import PathLike, read_file
from devloop.devfile.builtins.memory import dump_json, keep
from devloop.devfile.dialect.text import type_name
from devloop.diagnostics import Diagnostic, Problem
from devloop.manifests.masking import is_secret, secrets
from devloop.manifests.objects import copy, dig
from devloop.manifests.scalars import through_json
from devloop.manifests.yaml_file import Place, YamlFile
from devloop.render.source import at_call

_UNSET: Any = object()
_GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}
_STRING_OR_PADDED_EXPONENT = re.compile(r'("(?:[^"\\]|\\.)*")|(?<=e-)0')


@builtin
def decode_yaml(yaml: str | Blob) -> Any:
    """The value of one YAML document, or None if it is empty."""
    documents = _documents(yaml)
    if len(documents) > 1:
        _raise_at_call(
            Diagnostic(
                "bad-data",
                "expected a yaml document but found a yaml stream",
                documents[1].span(),
                help="read several documents with decode_yaml_stream() or read_yaml_stream()",
            )
        )
    return copy(documents[0].value) if documents else None


@builtin
def decode_yaml_stream(yaml: str | Blob) -> list[Any]:
    """The value of each document that is not empty."""
    return [copy(document.value) for document in _documents(yaml)]


@builtin
def decode_json(json: str | Blob) -> Any:
    """The value of a JSON text."""
    _learn_secrets([value := _parse_json(_file(json))])
    return value


@builtin
def read_yaml(paths: PathLike, default: Any = _UNSET) -> Any:
    """decode_yaml() of a file, or `default` if it is missing. A change reloads the Devfile."""
    return default if _falls_back(paths, default) else decode_yaml(read_file(paths))


@builtin
def read_yaml_stream(paths: PathLike, default: Any = _UNSET) -> list[Any]:
    """decode_yaml_stream() of a file, or `default` if it is missing."""
    return default if _falls_back(paths, default) else decode_yaml_stream(read_file(paths))


@builtin
def read_json(paths: PathLike, default: Any = _UNSET) -> Any:
    """decode_json() of a file, or `default` if it is missing."""
    return default if _falls_back(paths, default) else decode_json(read_file(paths))


@builtin
def encode_yaml(obj: Any) -> Blob:
    """One YAML document, with sorted keys."""
    return _yaml_blob([obj], "obj", "encode_yaml")


@builtin
def encode_yaml_stream(objs: Sequence[Any]) -> Blob:
    """One YAML document for each value."""
    return _yaml_blob(objs, "objs", "encode_yaml_stream")


@builtin
def encode_json(obj: Any) -> str:
    """Indented JSON with sorted keys, as Go writes it."""
    value = json.loads(_compact(obj, "obj"), parse_float=lambda text: through_json(float(text)))
    text = json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False)
    text = _STRING_OR_PADDED_EXPONENT.sub(lambda found: found[1] or "", text)
    return text.translate(_GO_ESCAPES) + "\n"


def _falls_back(path: PathLike, default: Any) -> bool:
    return default is not _UNSET and context().read(context().path(path)) is None


def _file(text: str | Blob) -> YamlFile:
    if isinstance(text, Blob):
        return file_of(text)
    return YamlFile(context().folder / "(text)", text.encode(errors="surrogateescape"))


def _documents(text: str | Blob) -> list[Place]:
    keep(file := _file(text))
    if fault := file.fault():
        _raise_at_call(fault)
    _learn_secrets(document.value for document in file.values)
    return file.values


def _learn_secrets(documents: Iterable[Any]) -> None:
    """The Devfile may print a Secret's values, or pass them to a command, and never deploy it."""
    for document in documents:
        items = dig(document, "items")
        for body in filter(is_secret, items if isinstance(items, list) else [document]):
            secrets.learn_object(body)


def _parse_json(file: YamlFile) -> Any:
    try:
        return json.loads(file.text)
    except json.JSONDecodeError as error:
        span = replace(file.line_span(error.lineno), column=error.colno, width=1)
        fix = "JSON has double quotes only, no comments and no comma before a closing bracket"
        _raise_at_call(Diagnostic("bad-data", f"this is not JSON: {error.msg}", span, help=fix))


def _raise_at_call(fault: Diagnostic) -> NoReturn:
    raise Problem(at_call(fault, context().site().span())) from None


def _compact(value: Any, argument: str) -> str:
    def unsupported(item: object) -> NoReturn:
        raise TypeError(f"it holds a value of type {type_name(item)}")

    try:
        return json.dumps(value, allow_nan=False, default=unsupported)
    except (TypeError, ValueError) as error:
        fix = "use dicts, lists, strings, numbers, booleans and None; use str() on a Blob"
        refuse(argument, f"this cannot be encoded: {error}", fix, 0)


def _yaml_blob(values: Sequence[Any], argument: str, origin: str) -> Blob:
    try:
        text = "---\n".join(dump_json(_compact(value, argument)) for value in values)
    except UnicodeError:
        refuse(argument, "this holds text that is not UTF-8", "encode binary data as base64", 0)
    return Blob(context(), text.encode(), origin)

"""What the API server's refusal of an object means, and which field it is about."""

import contextlib
import re
from typing import Any

from devloop.cluster.api.client import ApiError, Client, Kind
from devloop.diagnostics import Diagnostic, listing, nearest
from devloop.manifests.masking import HIDDEN, VALID_KEY, Text, is_secret, secrets
from devloop.manifests.objects import FieldPath, Manifest, dig, walk
from devloop.model.config import Origin

_IMMUTABLE = re.compile(
    r"immutable|updates to statefulset spec|pod updates may not change|cannot change roleRef"
    r"|may not change once set|updates to \w+ are forbidden|may not be changed in an update"
)
_TRANSIENT = re.compile(
    r"failed calling webhook|conversion webhook|is being terminated|has been modified"
    r"|error looking up service account|etcdserver|not yet ready|is terminating"
)
_DOES_NOT_FIT = re.compile(
    r"typed patch|failed to convert|failed to prune|error decoding|too large"
)
_SCHEMA_ERROR = re.compile(r"(?m)(?:^\s*|: )(\.[^\s:]*(?:\[.*?\][^\s:]*)*): (.*)$")
_UNKNOWN_FIELD = re.compile(r'unknown field \\?"(.*?)\\?"')
_GO_FIELD = re.compile(r"Go struct field \w*((?:\.\w+)+)")
_MOST_CAUSES = 5
_LONGEST_CAUSE = 400


def is_transient(error: ApiError) -> bool:
    """The server answers 500 both when it fails and when an object does not fit its schema."""
    is_servers_fault = error.status >= 500 and not _DOES_NOT_FIT.search(error.message)
    return is_servers_fault or error.status == 408 or bool(_TRANSIENT.search(error.message))


def is_immutable(error: ApiError) -> bool:
    """Only if nothing else is wrong, so that the object can surely be created again."""
    causes = [cause.get("message", "") for cause in error.details.get("causes", [])]
    return error.status == 422 and bool(causes) and all(map(_IMMUTABLE.search, causes))


def managers_in(conflict: ApiError) -> str:
    return listing(dict.fromkeys(re.findall(r'conflicts? with "(.*?)"', conflict.message)))


def faults(error: ApiError, manifest: Manifest) -> list[tuple[FieldPath, str]]:
    """Each field that the error names, with what is wrong there."""
    causes = error.details.get("causes", [])
    found = [(cause["field"], cause.get("message", "")) for cause in causes if cause.get("field")]
    found = found or [(name, "unknown field") for name in _UNKNOWN_FIELD.findall(error.message)]
    found = found or _SCHEMA_ERROR.findall(error.message)
    if not found:
        named = _GO_FIELD.search(error.message)
        found = [(named[1] if named else _suspect(error, manifest), error.message)]
    return [(_path(manifest.body, name), _tidy(text, manifest)) for name, text in found]


async def explain_rejection(
    client: Client, kind: Kind | None, error: ApiError, manifest: Manifest, origin: Origin
) -> list[Diagnostic]:
    if is_transient(error):
        message = f"the cluster cannot take {manifest.id} now: {_tidy(error.message, manifest)}"
        return [
            Diagnostic("apply-refused", message, origin.locate(manifest), help="try again later")
        ]
    if error.status in (403, 404) and "admission webhook" not in error.message:
        fix = "ask for the right, or leave the object out"
        if error.status == 404 or " cannot " not in error.message:
            fix = "add the Namespace to the Devfile" if error.status == 404 else "change the object"
        message = f"{manifest.id} was refused: {_tidy(error.message, manifest)}"
        return [Diagnostic("apply-refused", message, origin.locate(manifest), help=fix)]
    found = []
    for path, text in faults(error, manifest)[:_MOST_CAUSES]:
        name, fix = spelt(path), "correct the value"
        if _is_stray_value(manifest, path):
            name, text = str(path[0]), "a key has characters other than letters, digits, -, _ and ."
            fix = "correct the key; in an env file, write each line as NAME=value"
        if "not declared in schema" in text or text == "unknown field":
            text, name = f"it has no field {name}", ""
            fields = await _fields_at(client, kind, path[:-1]) if kind else []
            guess = nearest(str(path[-1]), fields)
            fix = f"did you mean `{guess}`?" if guess else "check its spelling and indentation"
        elif "expected string" in text:
            fix = "put it in quotes"
        message = f"{manifest.id} was rejected: {name and name + ': '}{text}"
        found.append(Diagnostic("apply-rejected", message, origin.locate(manifest, path), help=fix))
    return found


def spelt(path: FieldPath) -> str:
    return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in path).removeprefix(".")


def _is_stray_value(manifest: Manifest, path: FieldPath) -> bool:
    """A malformed line of an env file becomes a Secret's key, value and all."""
    if not is_secret(manifest.body) or len(path) < 2 or path[0] not in ("data", "stringData"):
        return False
    return not VALID_KEY.fullmatch(str(path[1])) or len(path) > 2


def _suspect(error: ApiError, manifest: Manifest) -> str:
    """Some errors from decoding name no field."""
    if "quantities must match" in error.message or "quantity's suffix" in error.message:
        for path, value in walk(manifest.body):
            is_quantity = path[-2:-1] in (("limits",), ("requests",))
            if is_quantity and not re.fullmatch(r"[\d.]+([KMGTPE]i|[numkMGTPE]|e\d+)?", str(value)):
                return spelt(path)
    return "data" if "base64" in error.message else ""


def _tidy(text: str, manifest: Manifest) -> str:
    text = re.sub(r"^failed to convert new object .*?Kind=\w+: (?!unable)", "", text)
    text = re.sub(r"quantities must match.*", "this is not a quantity such as 500m or 1Gi", text)
    text = re.sub(r"&(?:value\.valueUnstructured)?\{(?:Value:)?(.*)\}", r"\1", text)
    text = re.sub(r"(?s)(Invalid value): [\w.\[\]]*[{\[].*[}\]]: ", r"\1: ", text.strip())
    if is_secret(manifest.body):
        text = re.sub(
            r"(?s)(got|value:|value|patch:) .*?(: (?=[a-z][a-z ']+$)|$)", rf"\1 {HIDDEN}\2", text
        )
    # Values are in quotes or after `got`. The server's own words are matched later, so they stay.
    words, got, value = secrets.mask(text, Text.QUOTED).partition(" got ")
    text = secrets.mask_message(words, Text.OUTPUT) + got + secrets.mask(value)
    return text[:_LONGEST_CAUSE].partition("\n")[0]


def _path(body: Any, written: str) -> FieldPath:
    """From `.spec.containers[name="web"].image` or `spec.ports[0]`. A key may hold dots."""
    path: list[str | int] = []
    while written := written.lstrip("."):
        if written.startswith("["):
            inside, _, written = written[1:].partition("]")
            step = _item(body, inside) if isinstance(body, list) else inside
        else:
            keys = (
                [key for key in body if written.startswith(key)] if isinstance(body, dict) else []
            )
            whole = (key for key in keys if written[len(key) : len(key) + 1] in ("", ".", "["))
            step = max(whole, key=len, default=re.split(r"[.\[]", written)[0])
            written = written[len(step) :]
        path.append(step)
        body = dig(body, step)
    return tuple(path)


def _item(items: list[Any], selector: str) -> int:
    if selector.isdigit():
        return int(selector)
    pairs = re.findall(r'(\w+)="?([^",]*)', selector)
    matches = (
        i
        for i, item in enumerate(items)
        if all(dig(item, k) is None or str(dig(item, k)) == v for k, v in pairs)
    )
    return next(matches, 0)


async def _fields_at(client: Client, kind: Kind, path: FieldPath) -> list[str]:
    document = None
    with contextlib.suppress(ApiError):
        document = await client.get("/openapi/v3" + kind.path().rpartition("/")[0])
    schemas = dig(document, "components", "schemas") or {}

    kinds = "x-kubernetes-group-version-kind"
    schema = next((s for s in schemas.values() if dig(s, kinds, 0, "kind") == kind.name), None)
    for step in path:
        inner = dig(schema, "items") if isinstance(step, int) else dig(schema, "properties", step)
        reference = dig(inner, "$ref") or dig(inner, "allOf", 0, "$ref")
        schema = schemas.get(reference.rpartition("/")[2]) if reference else inner
    return list(dig(schema, "properties") or {})

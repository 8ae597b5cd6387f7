"""Putting the values in use in the place of newly generated ones."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from devloop.manifests.generated.certificates import has_signed
from devloop.manifests.generated.fields import GeneratedField
from devloop.manifests.generated.text import GeneratedText
from devloop.manifests.kinds import has_keys
from devloop.manifests.objects import Manifest, Object, ObjectId, copy

# On a Secret or ConfigMap, the keys whose values the files could not bring back.
GENERATED = "devloop/generated"

_EDITED = "the text around its generated part has changed, and devloop cannot merge the two"
_OTHER_NAMES = "its certificate was made for other names than the chart now has"
_OTHER_AUTHORITY = "the chart has other certificates that do not match it"


@dataclass(frozen=True)
class Outdated:
    """A value in use that no longer fits the chart. It stays until the user has it made anew."""

    field: GeneratedField
    reason: str


def keep_in_use(
    objects: Mapping[ObjectId, Manifest],
    fields: Iterable[GeneratedField],
    in_use: Mapping[ObjectId, Object],
    may_renew: Callable[[ObjectId], bool] = lambda _: False,
) -> tuple[dict[ObjectId, Manifest], list[Outdated]]:
    """The objects of these fields, with the values in use."""
    texts = [GeneratedText(f, objects[f.object].body, in_use.get(f.object)) for f in fields]
    _follow_new_certificates(texts)
    for text, _ in _outdated(texts):
        if may_renew(text.field.object):
            for each in _with_its_certificates(text, texts):
                each.in_use = None
    known = _words_in_use(texts)
    bodies: dict[ObjectId, Object] = {}
    for text in texts:
        key = text.field.object
        body = bodies[key] = bodies.get(key) or copy(objects[key].body)
        recoded = text.encoded_anew(known) if text.in_use is None else None
        text.write(body, recoded or text.filled_in(known) or text.in_use or "")
        _mark(body, text.field)
    outdated = [Outdated(text.field, reason) for text, reason in _outdated(texts)]
    return {key: Manifest(body) for key, body in bodies.items()}, outdated


def _words_in_use(texts: list[GeneratedText]) -> dict[str, str]:
    """Secrets decide, so that a password is the same wherever else it is repeated."""
    known: dict[str, str] = {}
    for in_secrets in (True, False):
        group = [text for text in texts if text.is_in_secret == in_secrets]
        for text in group:
            known = text.words_in_use() | known
        known = {word: word for text in group if text.in_use is None for word in text.words} | known
    return known


def _kept_certificates(texts: list[GeneratedText], render: object) -> list[GeneratedText]:
    kept = (text for text in texts if text.is_in_secret and text.is_certificate and text.in_use)
    return [text for text in kept if text.field.twin.render is render]


def _follow_new_certificates(texts: list[GeneratedText]) -> None:
    """If a render's Secrets are all made anew, so is each caBundle that vouches for them."""
    renders = {
        text.field.twin.render for text in texts if text.is_in_secret and text.is_certificate
    }
    for text in texts:
        render = text.field.twin.render
        if text.is_certificate and render in renders and not _kept_certificates(texts, render):
            text.in_use = None


def _outdated(texts: list[GeneratedText]) -> list[tuple[GeneratedText, str]]:
    known, found = _words_in_use(texts), {}
    for text in texts:
        if text.filled_in(known) is None:
            found[text] = _EDITED
        elif text.lacks_names:
            found[text] = _OTHER_NAMES
    for authority, signed in itertools.permutations([t for t in texts if t.is_certificate], 2):
        if has_signed(authority.text, signed.text):
            if not has_signed(authority.filled_in(known) or "", signed.filled_in(known) or ""):
                kept = [each for each in (signed, authority) if each.is_in_secret and each.in_use]
                found |= dict.fromkeys(kept[:1], _OTHER_AUTHORITY)
    return list(found.items())


def _with_its_certificates(text: GeneratedText, texts: list[GeneratedText]) -> list[GeneratedText]:
    """A render's certificates are renewed together, with the keys beside them but no others."""
    if not text.is_certificate:
        return [text]
    together = [each for each in texts if each.field.twin.render is text.field.twin.render]
    homes = {each.field.object for each in together if each.is_certificate}
    return [each for each in together if each.is_pem and each.field.object in homes]


def _mark(body: Object, field: GeneratedField) -> None:
    annotations = body["metadata"].get("annotations") or {}
    if has_keys(field.object) and field.path[0] != "metadata" and isinstance(annotations, dict):
        keys = {*annotations.get(GENERATED, "").split(), str(field.path[-1])}
        body["metadata"]["annotations"] = annotations | {GENERATED: " ".join(sorted(keys))}

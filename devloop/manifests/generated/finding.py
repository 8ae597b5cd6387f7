"""Telling which values are generated, from two renders of the same input."""

import re
from collections.abc import Iterable

from devloop.manifests.generated.fields import GeneratedField, Sighting, Twin, sightings
from devloop.manifests.generated.text import GeneratedText
from devloop.manifests.objects import Manifest, dig

_BCRYPT = re.compile(r"\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}")
_LONGEST_PASSWORD = 72


def differences(first: Iterable[Manifest], second: Iterable[Manifest]) -> dict[Sighting, Twin]:
    texts: dict[Sighting, GeneratedText] = {}
    render, others = object(), {manifest.id: manifest for manifest in second}
    for manifest in first:
        if (other := others.get(manifest.id)) and other.digest != manifest.digest:
            for path, sighting in sightings(manifest):
                twin = dig(other.body, *path)
                if type(twin) is type(sighting.value) and twin != sighting.value:
                    field = GeneratedField(manifest.id, path, Twin(twin, render))
                    texts[sighting] = GeneratedText(field, manifest.body, None)
    passwords = {word for text in texts.values() if not _only_salted(text) for word in text.words}
    # The hash of a password from the files must follow an edit, and the files can bring it back.
    return {
        sighting: text.field.twin
        for sighting, text in texts.items()
        if not _only_salted(text) or _hashes_one_of(passwords, text)
    }


def _only_salted(text: GeneratedText) -> bool:
    return _BCRYPT.sub("", text.text) == _BCRYPT.sub("", text.twin)


def _hashes_one_of(passwords: set[str], text: GeneratedText) -> bool:
    import bcrypt

    encoded = (word.encode(errors="surrogateescape") for word in passwords)
    candidates = [word for word in encoded if len(word) <= _LONGEST_PASSWORD]
    hashes = (found.encode() for found in _BCRYPT.findall(text.text))
    return any(bcrypt.checkpw(word, hashed) for hashed in hashes for word in candidates)

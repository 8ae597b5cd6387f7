"""The process's secrets: learning them from each sort of source, and masking text with them."""

import base64
import contextlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from devloop.diagnostics import Diagnostic
from devloop.manifests.masking import diagnostics
from devloop.manifests.masking.credentials import credentials_in
from devloop.manifests.masking.env_files import entries_in, is_stray_value
from devloop.manifests.masking.index import SHORTEST
from devloop.manifests.masking.known import KnownValues, Text
from devloop.manifests.masking.looks import (
    HIDDEN,
    is_ordinary,
    is_secret_setting,
    names_a_credential,
    unquoted,
)
from devloop.manifests.masking.printed import PrintedSecrets
from devloop.manifests.objects import Object, dig, walk

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
VALID_KEY = re.compile(r"[-._a-zA-Z0-9]{1,253}")

_TOKEN = re.compile(r"[\w+/=-]{12,}")
_ENTRY_LINE = re.compile(r"""(?:export +)?["']?([\w.-]+)["']? *[=:] *(\S.*?),?""")


class Secrets:
    def __init__(self) -> None:
        self.in_logs = True
        self._known = KnownValues()
        # Each render offers the same values again, and working out their spellings takes time.
        self._learned: set[tuple[bool, str]] = set()
        self._private_files: set[Path] = set()

    def learn(self, values: Iterable[str]) -> None:
        """Values that are credentials for certain."""
        for value in values:
            self._learn(value, is_credential=True)

    def learn_entries(self, entries: Iterable[tuple[str, str]]) -> None:
        """Keys and values that feed a Secret."""
        for key, value in entries:
            self._learn(value, names_a_credential(key))

    def learn_settings(self, settings: Iterable[tuple[str, str]]) -> None:
        """Keys and values of which only some are secret, as in a .env file or a chart's values."""
        for key, value in settings:
            is_compound = "://" in value or len(value.split()) > 1
            if names_a_credential(key) or not is_compound:
                self.learn_entries([(key, value)] if is_secret_setting(key, value) else [])
                continue
            self.learn_credentials_in(value)
            tokens = _TOKEN.findall(value.replace("/", " ") if "://" in value else value)
            self.learn_entries((key, token) for token in tokens if is_secret_setting(key, token))

    def learn_environment(self, variables: Mapping[str, str]) -> None:
        """Most variables are not the project's, so both the name and the value must suggest it."""
        for name, value in variables.items():
            if names_a_credential(name) and not is_ordinary(value):
                self.learn([value])
            elif "://" in value:
                self.learn_credentials_in(value)

    def learn_credentials_in(self, text: str) -> None:
        """Those of a command or a URL, which its program may print again without their context."""
        for found in credentials_in(text):
            for value in {found.value, unquote(found.value)}:
                self._known.add(value, names_a_credential(found.key))

    def learn_object(self, body: Object) -> None:
        for field in ("stringData", "data"):
            for path, value in walk(dig(body, field)):
                key = str(path[-1]) if path else ""
                if value is not None and not isinstance(value, dict | list):
                    self._learn_field(field, key, str(value))
                # From a malformed line of an env file, kustomize makes a key that holds the value.
                if key and (not VALID_KEY.fullmatch(key) or (not value and is_stray_value(key))):
                    self.learn_entries(entries_in(key))

    def keep_private(self, path: Path) -> None:
        """No excerpt of this file shows a value."""
        self._private_files.add(path)

    def spare(self, names: Iterable[str]) -> None:
        """Names of objects and resources, which are public even if a secret is part of one."""
        self._known.spare(names)

    def mask(self, text: str, sort: Text = Text.OUTPUT) -> str:
        stretches = [*self._known.find(text, sort), *(found[:2] for found in credentials_in(text))]
        if not stretches:
            return text
        pieces, done = [], -1
        for start, end in sorted(stretches):
            if start > done:
                pieces += [text[max(done, 0) : start], HIDDEN]
            done = max(done, end)
        return "".join(pieces) + text[done:]

    def clip(self, text: str, most: int = 400) -> str:
        """Masked first, since the start of a long value would no longer be recognised."""
        return self.mask(text)[:most]

    def mask_message(self, text: str, quoted: Text = Text.QUOTED) -> str:
        return diagnostics.mask_message(text, self.mask, quoted)

    def mask_diagnostic(self, diagnostic: Diagnostic) -> Diagnostic:
        return diagnostics.mask_diagnostic(diagnostic, self.mask, self._private_files)

    def follow_output(self) -> PrintedSecrets:
        return PrintedSecrets(self._learn_field)

    def _learn_field(self, field: str, key: str, value: str) -> None:
        entries = [(key, value)]
        if field == "data":
            with contextlib.suppress(ValueError):
                entries.append((key, base64.b64decode(value).decode()))
        self.learn_entries(entries)

    def _learn(self, value: str, is_credential: bool) -> None:
        if (is_credential, value) in self._learned:
            return
        for reading in {value, unquoted(value.strip())}:
            self._known.add(reading, is_credential)
        # A file or a connection string is seldom printed whole.
        self.learn_credentials_in(value)
        lines = value.strip().splitlines()
        for line in map(str.strip, lines if len(lines) > 1 else []):
            if len(line) >= 2 * SHORTEST:
                self._known.add_line(line)
            if entry := _ENTRY_LINE.fullmatch(line):
                self.learn_settings([(entry[1], unquoted(entry[2]))])
        self._learned.add((is_credential, value))


# One for the process: a value stays secret after the file that held it has changed.
secrets = Secrets()


def is_secret(body: Any) -> bool:
    return bool(dig(body, "kind") == "Secret" and "/" not in str(body.get("apiVersion")))

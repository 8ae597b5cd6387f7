"""The one place where a whole event is masked."""

import dataclasses
import os
import re
from dataclasses import replace
from typing import Any

from devloop.diagnostics import Diagnostic
from devloop.manifests.diff import Change
from devloop.manifests.masking import Text, secrets
from devloop.manifests.masking.diagnostics import WITH_OUTPUT
from devloop.manifests.masking.printed import PrintedSecrets
from devloop.model.events import Event, Log, ResourceStatus

_ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))")


class EventMasker:
    """Give it every event once, in order: a printed Secret spans several lines of a log."""

    def __init__(self) -> None:
        self._outputs: dict[str, PrintedSecrets] = {}
        secrets.learn_environment(os.environ)

    def mask(self, event: Event) -> Event:
        if isinstance(event, Log):
            return replace(event, text=self._log_line(without_escapes(event.text), event.source))
        if isinstance(event, ResourceStatus):
            secrets.spare([event.name])
            if event.state == "updating":  # the detail is the command that runs
                event = replace(event, detail=secrets.mask(event.detail, Text.QUOTED))
        masked: Event = _masked(event)
        return masked

    def _log_line(self, line: str, source: str) -> str:
        if line.startswith("$ "):
            secrets.learn_credentials_in(line)
            self._outputs.pop(source, None)
        if source not in self._outputs:
            self._outputs[source] = secrets.follow_output()
        blanked = self._outputs[source].mask(line)
        return secrets.mask(blanked) if secrets.in_logs else line


def without_escapes(text: str) -> str:
    """A program's output as it would look: no colours, and a progress line in its last state."""
    if "\x1b" in text:
        text = _ESCAPE_SEQUENCE.sub("", text)
    return text.rstrip("\r").rpartition("\r")[2]


def _masked(value: Any) -> Any:
    """Every text in a value, so that a new field or event is masked without being listed here."""
    if isinstance(value, str):
        return secrets.mask_message(value)
    if isinstance(value, Diagnostic):
        if value.code in WITH_OUTPUT:
            output = secrets.follow_output()
            notes = tuple(output.mask(without_escapes(note)) for note in value.notes)
            value = replace(value, notes=notes)
        return secrets.mask_diagnostic(value)
    if isinstance(value, Change):  # masked when it was made
        return value
    if type(value) in (tuple, list):  # not an ObjectId, which holds only names
        return type(value)(map(_masked, value))
    if isinstance(value, dict):
        return {key: _masked(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = dataclasses.fields(value)
        return replace(value, **{f.name: _masked(getattr(value, f.name)) for f in fields})
    return value

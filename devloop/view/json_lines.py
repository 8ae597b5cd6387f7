"""One JSON object for each event."""

import dataclasses
import json
import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from devloop.diagnostics import Diagnostic, Span, relative
from devloop.manifests.objects import ObjectId
from devloop.model.events import Event, Reported, Resolved
from devloop.view.base import View
from devloop.view.lines import Line, plain


class JsonView(View):
    def show(self, event: Event) -> None:
        name = re.sub(r"(?<=.)(?=[A-Z])", "-", type(event).__name__).lower()
        if isinstance(event, Reported | Resolved):
            self._record("diagnostic" if name == "reported" else name, _data(event.diagnostic))
        else:
            self._record(name, _data(event))

    def write(self, lines: Iterable[Line]) -> None:
        for line in lines:
            self._record("text", {"text": plain(line)})

    def _record(self, name: str, fields: dict[str, Any]) -> None:
        self.file.write(json.dumps({"event": name, "time": round(time.time(), 3), **fields}) + "\n")


def _data(value: Any) -> Any:
    if isinstance(value, Diagnostic):
        head = {"severity": value.severity, "code": value.code, "message": value.message}
        rest = {"related": _data(value.related), "notes": value.notes, "help": value.help}
        rest |= {"resource": value.resource} if value.resource else {}
        return head | (_data(value.span) or {}) | rest
    if isinstance(value, Span):
        where = {"path": relative(value.path), "line": value.line, "column": value.column}
        return where | {"width": value.width, "label": value.label, "text": value.text}
    if isinstance(value, ObjectId):
        return value._asdict()
    if dataclasses.is_dataclass(value):
        return {
            field.name: _data(getattr(value, field.name)) for field in dataclasses.fields(value)
        }
    if isinstance(value, tuple | list):
        return [_data(item) for item in value]
    return relative(value) if isinstance(value, Path) else value

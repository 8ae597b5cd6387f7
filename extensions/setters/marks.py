"""The fields that a setter comment marks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from devloop.sdk import Commented, Span, commented_values

SETTER = re.compile(r"\$\{([^{}\s]+)\}")


@dataclass(frozen=True)
class Mark:
    path: Path
    text: str
    field: Commented
    pattern: str

    @property
    def names(self) -> list[str]:
        return SETTER.findall(self.pattern)

    @property
    def is_whole(self) -> bool:
        return bool(SETTER.fullmatch(self.pattern))

    @property
    def written(self) -> str:
        return self.text[self.field.start : self.field.end]

    @property
    def before(self) -> str:
        """What precedes the value on its line."""
        return self.text[self.text.rfind("\n", 0, self.field.start) + 1 : self.field.start]

    @property
    def span(self) -> Span:
        line = self.text.count("\n", 0, self.field.start) + 1
        width = 0 if "\n" in self.written else len(self.written)
        source = self.text.replace("\r\n", "\n")
        return Span(self.path, line, len(self.before) + 1, width, source=source)

    def parts(self, known: Mapping[str, str] | None = None) -> dict[str, str] | None:
        """What each setter holds now. None if the value does not have the pattern's shape."""
        regex, groups = "", dict[str, int]()
        for index, piece in enumerate(SETTER.split(self.pattern)):
            if index % 2 == 0:
                regex += re.escape(piece)
            elif piece in groups:
                regex += f"(?P=g{groups[piece]})"
            else:
                groups[piece] = index
                shape = re.escape(known[piece]) if known and piece in known else ".*"
                regex += f"(?P<g{index}>{shape})"
        found = re.fullmatch(regex, self.field.characters, re.DOTALL)
        if found is None:
            return self.parts() if known else None
        return {name: found[f"g{index}"] for name, index in groups.items()}


def marks_in(path: Path, text: str, marker: str) -> list[Mark]:
    comment = re.compile(rf"[ \t]*{re.escape(marker)}:[ \t]*(.*?)[ \t]*")
    if not re.search("#" + comment.pattern, text):
        return []
    found = ((field, comment.fullmatch(field.comment)) for field in commented_values(path, text))
    marks = (Mark(path, text, field, match[1]) for field, match in found if match)
    return sorted((mark for mark in marks if mark.names), key=lambda mark: mark.field.start)


def whole_values(marks: list[Mark]) -> dict[str, str]:
    """These settle how a value such as `my-app-dev` divides into `${name}-${env}`."""
    return {mark.names[0]: mark.field.characters for mark in marks if mark.is_whole}

"""The question that the key D asks before data is lost."""

from collections.abc import Callable

from devloop.diagnostics import count
from devloop.model.events import Withheld
from devloop.view.base import View
from devloop.view.lines import Line


class ConsentPrompt:
    """Owns the open question. A yes covers what was listed, and nothing that has come up since."""

    def __init__(self, view: View, confirm: Callable[[tuple[Withheld, ...]], None]) -> None:
        self._view, self._confirm = view, confirm
        self._asked: tuple[Withheld, ...] = ()

    @property
    def is_open(self) -> bool:
        return bool(self._asked)

    def ask(self, items: tuple[Withheld, ...]) -> None:
        self._asked = items
        if not items:
            self._view.print([[("nothing is withheld", "dim")]])
            return
        question: Line = [
            (
                f"This cannot be undone. Press y to go ahead with {count(len(items), 'object')}",
                "bold",
            ),
            (", or any other key to leave them.", ""),
        ]
        self._view.print([*map(_line, items), question])

    def answer(self, key: str) -> None:
        asked, self._asked = self._asked, ()
        if key == "y":
            self._confirm(asked)
        else:
            self._view.print([[("left as they are", "dim")]])


def _line(item: Withheld) -> Line:
    return [(f"  {item.action} ", "red"), (str(item.id), "bold"), (f": {item.reason}", "")]

"""The question that the key D asks before data is lost."""

from collections.abc import Callable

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
        choices = f"y for all {len(items)}, a number for one" if len(items) > 1 else "y to go ahead"
        question = f"Press {choices}, or any other key to cancel"
        lines = [_line(number, item) for number, item in enumerate(items, 1)]
        self._view.print([*lines, [("This cannot be undone. ", "bold"), (f"{question}.", "")]])

    def answer(self, key: str) -> None:
        asked, self._asked = self._asked, ()
        choices = {str(number): (item,) for number, item in enumerate(asked, 1)} | {"y": asked}
        if key in choices:
            self._confirm(choices[key])
        else:
            self._view.print([[("left as they are", "dim")]])


def _line(number: int, item: Withheld) -> Line:
    key = f" {number} " if number <= 9 else "   "
    return [
        (key, "bold"),
        (f"{item.action} ", "red"),
        (str(item.id), "bold"),
        (f": {item.reason}", ""),
    ]

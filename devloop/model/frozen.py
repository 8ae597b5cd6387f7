"""Frozen dataclasses whose methods are generated at first use.

Generating them takes about a millisecond for each class, and a short command uses few of them.
"""

import threading
from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")

_lock = threading.Lock()
_unfinished: set[type] = set()


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """As `@dataclass(frozen=True)`, from the first instance on."""
    _unfinished.add(cls)
    cls.__new__ = staticmethod(_new)  # type: ignore[assignment]
    return cls


def _new(cls: type, /, *args: Any, **kwargs: Any) -> object:
    if not _unfinished.isdisjoint(cls.__mro__):
        with _lock:
            for each in filter(_unfinished.__contains__, reversed(cls.__mro__)):
                dataclass(frozen=True)(each)
                _unfinished.remove(each)
    return object.__new__(cls)

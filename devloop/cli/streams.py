"""devloop's own copies of stdout and stderr."""

import io
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _Descriptor(io.FileIO):
    failure: OSError | None = None

    def write(self, data: "ReadableBuffer", /) -> int:
        if self.failure:
            return memoryview(data).nbytes
        try:
            return super().write(data)
        except OSError as error:
            self.failure = error
            raise


class PrivateCopy(io.TextIOWrapper):
    """Remembers the first write that failed, on whichever thread, and drops what follows it."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = _Descriptor(os.dup(descriptor), "w")
        super().__init__(
            io.BufferedWriter(self._descriptor),
            encoding="utf-8",
            errors="backslashreplace",
            line_buffering=self._descriptor.isatty(),
        )

    @property
    def failure(self) -> OSError | None:
        return self._descriptor.failure

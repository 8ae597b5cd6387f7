"""A shell kept open in a container, since starting `kubectl exec` takes longer than a sync."""

import asyncio
import contextlib
import os
import secrets
from collections import deque
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from devloop.process import Finished, children

_LINES_KEPT = 10
_SECONDS_TO_ANSWER = 15


class ChannelClosed(Exception):
    """The text is the last thing that kubectl or the shell said."""


class Channel:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        self._stdin = process.stdin
        self._lines = children.lines(children.chunks(process.stdout))
        self._marker = f"devloop-{secrets.token_hex(8)} "

    async def run(self, script: str, on_line: children.OnLine | None = None) -> Finished:
        await self._send(os.fsencode(f"( {script}\n) </dev/null 2>&1; {self._status}\n"))
        return await self._result(on_line)

    async def feed(self, script: str, data: bytes) -> Finished:
        """Run a script with `data` as its input."""
        # Whatever the script leaves unread must not reach the shell as commands.
        reader = f"head -c {len(data)} | ( {script}; code=$?; cat >/dev/null; exit $code )"
        await self._send(os.fsencode(f"{self._status}; {reader} 2>&1; {self._status}\n"))
        # A shell reads ahead, so the data may follow only once it has taken in the whole line.
        await self.answer()
        _, finished = await asyncio.gather(self._send(data), self._result())
        return finished

    async def answer(self) -> Finished:
        try:
            async with asyncio.timeout(_SECONDS_TO_ANSWER):
                return await self._result()
        except TimeoutError:
            raise ChannelClosed("the container does not answer") from None

    async def require(self, programs: str) -> None:
        check = f'for p in {programs}; do command -v $p >/dev/null || echo "it has no $p"; done'
        await self._send(f"{check}; {self._status}\n".encode())
        for line in (await self.answer()).stderr.splitlines():
            if line.startswith("it has no "):
                raise ChannelClosed(line)

    @property
    def _status(self) -> str:
        return f"printf '\\n{self._marker}%s\\n' $?"

    async def _send(self, data: bytes) -> None:
        # If the pipe has broken, reading tells why.
        with contextlib.suppress(ConnectionError):
            self._stdin.write(data)
            await self._stdin.drain()

    async def _result(self, on_line: children.OnLine | None = None) -> Finished:
        last: deque[str] = deque(maxlen=_LINES_KEPT)
        async for line in self._lines:
            if line.startswith(self._marker):
                return Finished(int(line.removeprefix(self._marker)), b"", "\n".join(last))
            if line:
                last.append(line)
                if on_line:
                    await on_line(line)
        raise ChannelClosed("\n".join(last) or "the connection was closed")


@contextlib.asynccontextmanager
async def open_channel(shell: Sequence[str | Path]) -> AsyncIterator[Channel]:
    async with contextlib.AsyncExitStack() as stack:
        try:
            started = children.child(shell, stdin=True, merge_stderr=True)
            channel = Channel(await stack.enter_async_context(started))
        except OSError as error:
            raise ChannelClosed(f"{shell[0]} cannot start: {error.strerror}") from None
        await channel.require("head tar cat rm")
        yield channel

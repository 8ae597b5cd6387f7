"""Commands for asyncio. Cancelling the task ends the command and all that it has started."""

import asyncio
import contextlib
import subprocess
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from devloop.process import environment, groups, pipes
from devloop.process.scope import Finished
from devloop.process.waiting import off_loop

# Awaited for each line, so that a slow screen holds the command back instead of filling memory.
OnLine = Callable[[str], Awaitable[None]]

_LONGEST_LINE = 2**16
_LONGEST_WORD = 2**13
_LINES_KEPT = 200


class Background:
    """Owns what the commands of one resource have left running after they exited."""

    def __init__(self) -> None:
        self._leaders: set[int] = set()

    def adopt(self, leader: int) -> None:
        self._leaders.add(leader)

    async def end(self) -> None:
        leaders, self._leaders = self._leaders, set()
        if leaders:
            await _end(*leaders)


class _UntilExit(asyncio.subprocess.SubprocessStreamProtocol):
    """Streams that end when the child exits. asyncio's wait for all who hold the pipes."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        super().connection_made(transport)
        self._pipes: list[Any] = [transport.get_pipe_transport(number) for number in range(3)]
        groups.remember(transport.get_pid())

    def process_exited(self) -> None:
        stdin, *outputs = self._pipes
        if stdin and stdin.get_write_buffer_size():
            stdin.abort()
        elif stdin:
            stdin.close()
        for pipe in outputs:
            if pipe and not pipe.is_closing():
                rest = pipes.take_rest(pipe.get_extra_info("pipe").fileno())
                pipe.get_protocol().data_received(rest)
                pipe.close()
        super().process_exited()


@contextlib.asynccontextmanager
async def child(
    argv: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bool = False,
    merge_stderr: bool = False,
    background: Background | None = None,
) -> AsyncIterator[asyncio.subprocess.Process]:
    """A running command with pipes. Raises OSError if it cannot start.

    What it leaves running after its own exit lasts as long as `background`, or else as devloop.
    """
    loop = asyncio.get_running_loop()
    transport, protocol = await loop.subprocess_exec(
        lambda: _UntilExit(_LONGEST_LINE, loop),
        *argv,
        cwd=cwd,
        env=environment.current() if env is None else env,
        stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
        start_new_session=True,
    )
    process = asyncio.subprocess.Process(transport, protocol, loop)
    try:
        yield process
    except BaseException:
        await end(process)
        raise
    else:
        if process.returncode is None:
            await end(process)
    finally:
        if groups.release(process.pid) and background:
            background.adopt(process.pid)
        # Pipes that are still open would complain when collected after the event loop has closed.
        transport.close()


async def end(process: asyncio.subprocess.Process) -> None:
    await _end(process.pid)


async def _end(*leaders: int) -> None:
    try:
        await off_loop(lambda: groups.end(*leaders))
    except asyncio.CancelledError:
        groups.end(*leaders, grace=0)
        raise


async def run(
    argv: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes | None = None,
    on_line: OnLine | None = None,
    keep_stdout: bool = True,
    background: Background | None = None,
) -> Finished:
    """`on_line` gets stderr; without `keep_stdout` it gets stdout too, and `stderr` has both."""
    last: deque[str] = deque(maxlen=_LINES_KEPT)
    has_input = stdin is not None
    async with child(
        argv, cwd=cwd, env=env, stdin=has_input, merge_stderr=not keep_stdout, background=background
    ) as process:

        async def feed() -> None:
            if process.stdin:
                with contextlib.suppress(ConnectionError), contextlib.closing(process.stdin):
                    process.stdin.write(stdin or b"")
                    await process.stdin.drain()

        async def echo() -> None:
            async for line in lines(chunks(process.stderr or process.stdout)):
                last.append(line)
                if on_line:
                    await on_line(line)

        async def collect() -> bytes:
            return await process.stdout.read() if process.stdout and keep_stdout else b""

        _, _, stdout = await asyncio.gather(feed(), echo(), collect())
        return Finished(await process.wait(), stdout, "\n".join(last))


async def chunks(stream: asyncio.StreamReader | None) -> AsyncIterator[bytes]:
    while stream and (chunk := await stream.read(_LONGEST_LINE)):
        yield chunk


async def lines(source: AsyncIterator[bytes]) -> AsyncIterator[str]:
    """A line that never ends comes in pieces."""
    partial = b""
    async for chunk in source:
        *whole, partial = (partial + chunk).split(b"\n")
        if len(partial) > _LONGEST_LINE:
            # Between words if possible, since half of a secret would not be recognised.
            cut = max(partial.rfind(gap, -_LONGEST_WORD) for gap in (b" ", b",")) + 1 or len(
                partial
            )
            whole, partial = [*whole, partial[:cut]], partial[cut:]
        for line in whole:
            yield line.decode(errors="replace").removesuffix("\r")
        await asyncio.sleep(0)  # a flood must leave other tasks their turn
    if partial:
        yield partial.decode(errors="replace")

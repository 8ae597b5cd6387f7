"""Commands for asyncio. Cancelling the task ends the command's whole process group."""

import asyncio
import contextlib
import signal
import subprocess
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from pathlib import Path

from devloop.process import groups
from devloop.process.scope import Finished

# Awaited for each line, so that a slow screen holds the command back instead of filling memory.
OnLine = Callable[[str], Awaitable[None]]

_LONGEST_LINE = 2**16
_LONGEST_WORD = 2**13
_LINES_KEPT = 200


@contextlib.asynccontextmanager
async def child(
    argv: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bool = False,
    merge_stderr: bool = False,
) -> AsyncIterator[asyncio.subprocess.Process]:
    """A running command with pipes. Raises OSError if it cannot start."""
    process = await asyncio.create_subprocess_exec(
        *argv,
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
        start_new_session=True,
    )
    groups.remember(process.pid)
    try:
        yield process
    except BaseException:
        await end(process)
        raise
    else:
        if process.returncode is None:
            await end(process)
    finally:
        groups.release(process.pid)
        # Pipes that are still open would complain when collected after the event loop has closed.
        process._transport.close()  # type: ignore[attr-defined]


async def end(process: asyncio.subprocess.Process) -> None:
    alive = groups.send(process.pid, signal.SIGTERM)
    try:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(groups.GRACE):
                while alive and groups.send(process.pid, 0):
                    await asyncio.sleep(0.005)
    finally:
        groups.send(process.pid, signal.SIGKILL)


async def run(
    argv: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes | None = None,
    on_line: OnLine | None = None,
    keep_stdout: bool = True,
) -> Finished:
    """`on_line` gets stderr; without `keep_stdout` it gets stdout too, and `stderr` has both."""
    last: deque[str] = deque(maxlen=_LINES_KEPT)
    has_input = stdin is not None
    async with child(
        argv, cwd=cwd, env=env, stdin=has_input, merge_stderr=not keep_stdout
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

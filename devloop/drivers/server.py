"""The server of a local_resource, and its readiness probe."""

import asyncio
import contextlib
import ssl
from collections import deque
from collections.abc import Callable
from urllib.parse import urlsplit

from devloop.model.command import Command
from devloop.model.resources import ExecAction, HTTPGetAction, Probe, TCPSocketAction
from devloop.process import Finished, children

_LINES_KEPT = 10
# Until it first passes, a probe runs this often, since the user is waiting.
_EAGER_PERIOD = 0.2


async def serve(
    command: Command, probe: Probe | None, show: children.OnLine, on_probe: Callable[[str], None]
) -> Finished:
    """Until it exits or is cancelled. `on_probe` gets why it is not ready, or "" once it is."""
    last: deque[str] = deque(maxlen=_LINES_KEPT)
    async with children.child(
        command.argv, cwd=command.folder, env=command.environment(), merge_stderr=True
    ) as process:
        probing = asyncio.create_task(_keep_probing(probe, on_probe))
        try:
            async for line in children.lines(children.chunks(process.stdout)):
                last.append(line)
                await show(line)
            code = await process.wait()
        finally:
            probing.cancel()
        await children.end(process)
    return Finished(code, b"", "\n".join(last))


async def _keep_probing(probe: Probe | None, on_probe: Callable[[str], None]) -> None:
    if probe is None:
        await asyncio.sleep(_EAGER_PERIOD)  # time enough to fail on a typo
        on_probe("")
        return
    await asyncio.sleep(probe.initial_delay)
    streak, is_ready, has_passed = 0, False, False
    while True:
        try:
            async with asyncio.timeout(probe.timeout):
                fault = await _try(probe.action)
        except (OSError, ValueError) as error:
            fault = "it timed out" if isinstance(error, TimeoutError) else "nothing answers"
        has_passed |= not fault
        streak = streak + 1 if is_ready == bool(fault) else 0
        if streak >= (probe.failure_threshold if is_ready else probe.success_threshold):
            is_ready, streak = not is_ready, 0
        on_probe("" if is_ready else f"its probe fails: {fault}" if fault else "probing")
        await asyncio.sleep(probe.period if has_passed else _EAGER_PERIOD)


async def _try(action: ExecAction | HTTPGetAction | TCPSocketAction) -> str:
    if isinstance(action, ExecAction):
        command = action.command
        finished = await children.run(
            command.argv, cwd=command.folder, env=command.environment(), keep_stdout=False
        )
        return f"`{command}` {finished.ending}" if finished.code else ""
    if isinstance(action, TCPSocketAction):
        (await asyncio.open_connection(action.host, action.port))[1].close()
        return ""
    url = urlsplit(action.url)
    # As in Kubernetes, a probe does not check the certificate.
    tls = ssl._create_unverified_context() if url.scheme == "https" else None
    reader, writer = await asyncio.open_connection(url.hostname, url.port, ssl=tls)
    with contextlib.closing(writer):
        target = action.url.partition(url.netloc)[2]
        writer.write(
            f"GET {target} HTTP/1.1\r\nHost: {url.netloc}\r\nConnection: close\r\n\r\n".encode()
        )
        status = int((await reader.readline())[9:12])
        await reader.read(2**16)
    return "" if 200 <= status < 400 else f"HTTP {status}"

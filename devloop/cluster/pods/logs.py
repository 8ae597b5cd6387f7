"""Following one container through restarts and lost connections, with no line lost or repeated."""

import asyncio
import contextlib
import re
from datetime import UTC, datetime

from devloop.cluster.api.client import PODS, ApiError, Client
from devloop.manifests.masking import secrets
from devloop.manifests.objects import Object, dig
from devloop.process.children import OnLine, lines
from devloop.process.waiting import woken_within

_RETRY_AFTER = 1.0
_OLD_LINES = "10"
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-]\d\d:\d\d)")


def log_path(pod: Object) -> str:
    return PODS.path(pod["metadata"]["namespace"], pod["metadata"]["name"]) + "/log"


async def last_lines(client: Client, pod: Object, container: str) -> list[str]:
    with contextlib.suppress(ApiError, OSError):
        async with asyncio.timeout(2):
            async with client.stream(
                log_path(pod), container=container, tailLines=_OLD_LINES
            ) as log:
                return [secrets.clip(line) async for line in lines(log)]
    return []


def _in_utc(stamp: str) -> str | None:
    """In a form that sorts as text. The kubelet writes the node's own offset."""
    if not (parts := _TIMESTAMP.fullmatch(stamp)):
        return None
    second, fraction, offset = parts.groups("")
    if offset != "Z":
        try:
            second = datetime.fromisoformat(second + offset).astimezone(UTC).isoformat()[:19]
        except ValueError:
            return None
    return f"{second}.{fraction:0<9}Z"


class LogFollower:
    """Tell it each new status of the container. With `inherited`, most of the past is skipped."""

    def __init__(
        self, client: Client, pod: Object, status: Object, show: OnLine, inherited: bool
    ) -> None:
        self._client, self._path, self._show = client, log_path(pod), show
        self._status, self._inherited = status, inherited
        self._changed = asyncio.Event()
        self._ended = False
        # The runs of the container that have been read to their end.
        self._done = {dig(status, "lastState", "terminated", "containerID")} if inherited else set()
        # The time of the newest line shown, and how many lines had it.
        self._newest, self._repeats = "", 0

    def update(self, status: Object | None) -> None:
        """None once the pod is gone."""
        if status != self._status:
            self._status, self._ended = status or self._status, status is None
            self._changed.set()

    async def run(self) -> None:
        while not self._ended:
            self._changed.clear()
            status, pause = self._status, None
            previous = dig(status, "lastState", "terminated", "containerID")
            state = status.get("state", {})
            try:
                if previous and previous not in self._done:
                    with contextlib.suppress(ApiError):  # the kubelet keeps only so many
                        await self._read(previous="true")
                    self._done.add(previous)
                if "waiting" not in state and status.get("containerID") not in self._done:
                    await self._read(follow="true")
                    if "terminated" in state:
                        self._done.add(status.get("containerID"))
                    pause = _RETRY_AFTER
            except (ApiError, OSError):
                pause = _RETRY_AFTER
            await woken_within(self._changed, pause)

    async def _read(self, **query: str) -> None:
        if self._newest:
            query["sinceTime"] = self._newest.partition(".")[0] + "Z"
        elif self._inherited:
            query["tailLines"] = _OLD_LINES
        # The server can only resume from a whole second, so it sends some lines again.
        shown_until, repeats_to_skip, catching_up = self._newest, self._repeats, True
        name = self._status["name"]
        async with self._client.stream(
            self._path, container=name, timestamps="true", **query
        ) as log:
            async for line in lines(log):
                stamp, _, text = line.partition(" ")
                if (time := _in_utc(stamp)) is None:
                    # The rest of a very long line, or the kubelet saying that it has no log.
                    if not catching_up:
                        await self._show(line)
                    continue
                if catching_up and (
                    time < shown_until or (time == shown_until and repeats_to_skip)
                ):
                    repeats_to_skip -= time == shown_until
                    continue
                catching_up = False
                if time >= self._newest:
                    self._newest, self._repeats = (
                        time,
                        self._repeats + 1 if time == self._newest else 1,
                    )
                await self._show(text)

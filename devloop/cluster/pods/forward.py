"""A local port that leads to whichever pod is current. Each connection is a WebSocket to it."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from wsproto import ConnectionType, WSConnection, events
from wsproto.utilities import ProtocolError

from devloop.cluster.api.client import PODS, Client
from devloop.cluster.readiness import holds
from devloop.diagnostics import Diagnostic, Report, Span, listing
from devloop.manifests.objects import Object
from devloop.model.resources import PortForward
from devloop.process.waiting import woken_within

_CHUNK = 2**16
_DATA = b"\x00"
_WAIT_FOR_POD = 10.0
_RETRY_BIND = 1.0
# The protocol has no half-close, so a client that has stopped sending gets this long for a reply.
_LINGER = 5.0


class Forwarder:
    def __init__(
        self, client: Client, forward: PortForward, report: Report, where: Callable[[], Span | None]
    ) -> None:
        self._client, self._forward, self._report, self._where = client, forward, report, where
        self._pod: Object | None = None
        self._has_pod = asyncio.Event()
        self._connections: set[asyncio.Task[None]] = set()

    def follow(self, pod: Object | None) -> None:
        self._pod = pod
        self._has_pod.set() if pod else self._has_pod.clear()
        if pod:
            self._report((self, "choice"), self._guessed_port(pod))

    async def run(self) -> None:
        try:
            with contextlib.ExitStack() as servers:
                await self._bind(servers)
                self._report(self, [])
                await asyncio.Future()
        finally:
            for owner in (self, (self, "choice")):
                self._report(owner, [])
            for task in self._connections:
                task.cancel()

    async def _bind(self, servers: contextlib.ExitStack) -> None:
        host, port = self._forward.host, self._forward.local_port
        is_localhost = host in ("", "localhost")

        async def listen(address: str) -> None:
            servers.callback((await asyncio.start_server(self._accept, address, port)).close)

        while True:
            try:
                await listen("127.0.0.1" if is_localhost else host)
                break
            except OSError as error:
                reason = str(error.strerror).rpartition(": ")[2].lower()
                fix = "free the port or choose another; devloop keeps trying"
                message = f"cannot forward port {port}: {reason}"
                self._report(self, [Diagnostic("port-busy", message, self._where(), help=fix)])
            await asyncio.sleep(_RETRY_BIND)
        if is_localhost:
            # Some clients try only this address. As for kubectl, a machine without it is no fault.
            with contextlib.suppress(OSError):
                await listen("::1")

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, ProtocolError):
            await woken_within(self._has_pod, _WAIT_FOR_POD)
            if pod := self._pod:
                pool = self._client.proxy.pool
                path = PODS.path(pod["metadata"]["namespace"], pod["metadata"]["name"])
                target = f"{pool.prefix}{path}/portforward?ports={self._remote_port(pod)}"
                upstream = await asyncio.open_unix_connection(pool.socket)
                with contextlib.closing(upstream[1]):
                    tunnel = _Tunnel(reader, writer, *upstream, lambda: self._report(self, []))
                    try:
                        await tunnel.run(target)
                    except _Refused as refused:
                        self._report(self, self._explain(refused, pod))

    def _explain(self, refused: "_Refused", pod: Object) -> list[Diagnostic]:
        local, remote = self._forward.local_port, self._remote_port(pod)
        if refused.status:
            message = f"port {local} cannot be forwarded: the cluster answers HTTP {refused.status}"
            fix = "ask for `get` and `create` on pods/portforward; a proxy-url is not supported"
        elif holds(pod, "Ready") and "connection refused" in str(refused):
            message = f"port {local} leads to port {remote} of the pod, where nothing listens"
            fix = "let the program listen there, on 127.0.0.1 or on all addresses"
            if (declared := _declared_ports(pod)) and remote not in declared:
                fix = f"name a port of the pod, and not of its Service, as in {local}:{declared[0]}"
        else:
            return []  # it is still starting, or has closed the connection itself
        return [Diagnostic("forward-warning", message, self._where(), help=fix)]

    def _guessed_port(self, pod: Object) -> list[Diagnostic]:
        local, declared = self._forward.local_port, _declared_ports(pod)
        if self._forward.container_port or local in declared or len(declared) < 2:
            return []
        message = f"port {local} leads to {declared[0]}, the first of the pod's ports"
        notes = (f"it declares {listing(map(str, declared), 8)}",)
        fix = f'name the one that you mean, as in "{local}:{declared[0]}"'
        return [Diagnostic("forward-warning", message, self._where(), notes=notes, help=fix)]

    def _remote_port(self, pod: Object) -> int:
        """As in Tilt: the local port if a container declares it, else the first one declared."""
        local, declared = self._forward.local_port, _declared_ports(pod)
        return self._forward.container_port or (
            local if local in declared else [*declared, local][0]
        )


def _declared_ports(pod: Object) -> list[int]:
    ports = (port for container in pod["spec"]["containers"] for port in container.get("ports", []))
    return list(dict.fromkeys(port["containerPort"] for port in ports))


class _Refused(Exception):
    """By the API server, with a `status`, or else by the pod."""

    def __init__(self, reason: str, status: int = 0) -> None:
        super().__init__(reason)
        self.status = status


class _Tunnel:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        from_pod: asyncio.StreamReader,
        to_pod: asyncio.StreamWriter,
        on_answer: Callable[[], None],
    ) -> None:
        self._on_answer: Callable[[], None] | None = on_answer
        self._reader, self._writer, self._from_pod, self._to_pod = reader, writer, from_pod, to_pod
        self._socket = WSConnection(ConnectionType.CLIENT)
        self._last_received = time.monotonic()

    async def run(self, target: str) -> None:
        self._send(events.Request("localhost", target, subprotocols=["v4.channel.k8s.io"]))
        message, greeted, sending = b"", set(), None
        try:
            while data := await self._from_pod.read(_CHUNK):
                self._last_received = time.monotonic()
                self._socket.receive_data(data)
                for event in self._socket.events():
                    if isinstance(event, events.AcceptConnection):
                        sending = asyncio.create_task(self._pass_up())
                    elif isinstance(event, events.RejectConnection):
                        if event.status_code != 404:  # which is a pod that has just gone
                            raise _Refused("", event.status_code)
                    elif isinstance(event, events.Ping):
                        self._send(event.response())
                    elif not isinstance(event, events.BytesMessage):
                        return
                    elif (message := message + bytes(event.data)) and event.message_finished:
                        # A message starts with its channel, and a channel's first with the port.
                        channel, payload = (
                            message[:1],
                            message[1 if message[:1] in greeted else 3 :],
                        )
                        greeted.add(channel)
                        message = b""
                        if payload and channel != _DATA:
                            raise _Refused(payload.decode(errors="replace"))
                        if payload and self._on_answer:
                            self._on_answer()
                            self._on_answer = None
                        self._writer.write(payload)
                        await self._writer.drain()
        finally:
            if sending:
                sending.cancel()

    async def _pass_up(self) -> None:
        with contextlib.closing(self._to_pod), contextlib.suppress(OSError, ProtocolError):
            while data := await self._reader.read(_CHUNK):
                self._send(events.BytesMessage(_DATA + data))
                await self._to_pod.drain()
            self._last_received = time.monotonic()
            while (left := self._last_received + _LINGER - time.monotonic()) > 0:
                await asyncio.sleep(left)

    def _send(self, event: events.Event) -> None:
        self._to_pod.write(self._socket.send(event))

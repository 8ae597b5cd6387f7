"""HTTP/1.1 over a Unix socket, with connections kept for reuse."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import h11

_CHUNK = 2**16


@dataclass
class _Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    state: h11.Connection

    async def next_event(self) -> object:
        try:
            while (event := self.state.next_event()) is h11.NEED_DATA:
                self.state.receive_data(await self.reader.read(_CHUNK))
        except h11.ProtocolError as error:
            raise ConnectionError("the connection closed early") from error
        return event


@dataclass
class Response:
    status: int
    headers: dict[bytes, bytes]
    _connection: _Connection

    async def chunks(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self._connection.next_event(), h11.Data):
            yield bytes(event.data)

    async def read(self) -> bytes:
        return b"".join([chunk async for chunk in self.chunks()])


class Pool:
    def __init__(self, socket: Path) -> None:
        self.socket = socket
        # The path of the server's URL, as behind a gateway. `kubectl proxy` would leave it out.
        self.prefix = ""
        self._idle: list[_Connection] = []

    @contextlib.asynccontextmanager
    async def request(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes = b""
    ) -> AsyncIterator[Response]:
        """Raises OSError if the connection fails."""
        connection = await self._connection()
        try:
            fields = {"Host": "localhost", "Content-Length": str(len(body)), **headers}
            request = h11.Request(
                method=method, target=self.prefix + target, headers=list(fields.items())
            )
            parts = (request, h11.Data(body), h11.EndOfMessage())
            connection.writer.write(b"".join(connection.state.send(part) for part in parts))
            if not isinstance(head := await connection.next_event(), h11.Response):
                raise ConnectionError("the connection closed early")
            yield Response(head.status_code, dict(head.headers), connection)
        finally:
            if connection.state.our_state is h11.DONE and connection.state.their_state is h11.DONE:
                connection.state.start_next_cycle()
                self._idle.append(connection)
            else:
                connection.writer.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().writer.close()

    async def _connection(self) -> _Connection:
        while self._idle:
            if not (connection := self._idle.pop()).reader.at_eof():
                return connection
            connection.writer.close()
        reader, writer = await asyncio.open_unix_connection(self.socket)
        return _Connection(reader, writer, h11.Connection(h11.CLIENT))

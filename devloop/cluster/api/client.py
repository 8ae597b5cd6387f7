"""A thin client for the Kubernetes API, over dicts. While the server is away, requests wait."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from devloop.cluster.api.proxy import Proxy
from devloop.diagnostics import Diagnostic, Problem, Report
from devloop.manifests.masking import secrets
from devloop.manifests.objects import Object, ObjectId

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
_AT_ONCE = 16
_TIMEOUT = 70
_PROBE_TIMEOUT = 5
_PAUSES_AFTER_5XX = (0.1, 0.3, 0.6)
_MENTION_OUTAGE_AFTER = 0.5
_SOMETHING_ELSE = "something else answers at its address"


class ApiError(Exception):
    def __init__(self, status: int, body: Object) -> None:
        self.status = status
        self.message = str(body.get("message") or f"HTTP {status}")
        self.details: Object = body.get("details") or {}
        super().__init__(self.message)


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    plural: str
    namespaced: bool
    # Whether its objects can be listed and deleted, unlike a review or a metric.
    is_stored: bool = field(default=True, compare=False)

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def key(self, namespace: str, name: str) -> ObjectId:
        return ObjectId(self.group, self.name, namespace, name)

    def path(self, namespace: str = "", name: str = "") -> str:
        root = _root(self.api_version)
        scope = f"/namespaces/{_quoted(namespace)}" if namespace and self.namespaced else ""
        return f"{root}{scope}/{self.plural}" + (name and f"/{_quoted(name)}")

    def path_of(self, key: ObjectId) -> str:
        return self.path(key.namespace, key.name)


PODS = Kind("v1", "Pod", "pods", True)
CONFIG_MAPS = Kind("v1", "ConfigMap", "configmaps", True)


def metadata_only(form: str = "") -> str:
    return f"{JSON};as=PartialObjectMetadata{form};g=meta.k8s.io;v=v1,{JSON}"


class Client:
    """With `patience`, a request raises Problem once the server has been away that many seconds."""

    def __init__(self, proxy: Proxy, report: Report, patience: float | None = None) -> None:
        self.proxy, self.namespace = proxy, proxy.context.namespace
        self._report, self._patience = report, patience
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._recovery: asyncio.Task[None] | None = None
        self._kinds: dict[str, asyncio.Task[dict[str, Kind]]] = {}

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        content_type: str = JSON,
        accept: str = JSON,
        having: str = "",
        within: float | None = None,
        **query: str,
    ) -> Any:
        """Raises ApiError. Every request of ours can safely be sent twice.

        A reply that is no JSON object, or lacks the field `having`, is not the server's.
        With `within`, a server that needs longer, or says to come back later, raises ApiError.
        """
        data = b"" if body is None else json.dumps(body).encode()
        headers = {"Content-Type": content_type, "Accept": accept}
        await self.proxy.tried.wait()
        url = _url(path, query | ({"timeout": f"{within:g}s"} if within else {}))
        pauses = list(_PAUSES_AFTER_5XX if method in ("GET", "DELETE") and not within else ())
        put_off = 0
        with contextlib.closing(_Outage(self._report, self._patience)) as garbled:
            while True:
                try:
                    async with (
                        self._slots,
                        asyncio.timeout(_TIMEOUT),
                        self.proxy.pool.request(method, url, headers, data) as response,
                    ):
                        content = await response.read()
                except OSError:
                    await self.reconnected()
                    continue
                if response.status == 429:
                    wait = response.headers.get(b"retry-after", b"")
                    pause = min(int(wait), 10) if wait.isdigit() else 1
                    if within and (put_off := put_off + pause) >= within:
                        raise ApiError(429, {"message": "it is not ready to be listed"})
                    await asyncio.sleep(pause)
                elif response.status < 300 or (method == "GET" and _is_page(content)):
                    reply = json_object(content)
                    if reply is not None and (not having or having in reply):
                        return reply
                    await self.reconnected()
                    # The server counts as ready, so nobody else will say that this fails.
                    garbled.goes_on(self._unreachable(_SOMETHING_ELSE))
                    await garbled.pause()
                elif (error := _error(response.status, content)) is None:
                    await self.reconnected()
                elif error.status >= 500 and pauses:
                    await asyncio.sleep(pauses.pop(0))
                else:
                    raise error

    async def get(self, path: str, accept: str = JSON) -> Object | None:
        try:
            found: Object = await self.request("GET", path, accept=accept)
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        return found

    async def items(self, path: str, accept: str = JSON, **options: Any) -> list[Object]:
        listed = await self.request("GET", path, accept=accept, having="items", **options)
        return listed["items"] or []

    @contextlib.asynccontextmanager
    async def stream(
        self, path: str, accept: str = "*/*", **query: str
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """Raises ApiError, or OSError when the connection is lost."""
        async with self.proxy.pool.request(
            "GET", _url(path, query), {"Accept": accept}
        ) as response:
            if response.status >= 300:
                raise _error(response.status, await response.read()) or ConnectionError()
            yield response.chunks()

    async def kind(self, api_version: str, name: str) -> Kind | None:
        """None if the cluster does not serve it now."""
        task = self._kinds.get(api_version)
        if task is None or (task.done() and (task.exception() or name not in task.result())):
            task = self._kinds[api_version] = asyncio.create_task(self.discover(api_version))
        return (await asyncio.shield(task)).get(name)

    async def any_version_of(self, key: ObjectId, likely: str) -> Kind | None:
        found = await self.kind(likely, key.kind)
        group = None if found or not key.group else await self.get(f"/apis/{key.group}")
        for version in (group or {}).get("versions", []):
            found = found or await self.kind(version["groupVersion"], key.kind)
        return found

    async def discover(self, api_version: str) -> dict[str, Kind]:
        """Asked afresh."""
        resources = (await self.get(_root(api_version)) or {}).get("resources") or []
        return {
            found["kind"]: Kind(
                api_version,
                found["kind"],
                found["name"],
                found["namespaced"],
                is_stored={"list", "delete"} <= set(found.get("verbs") or ()),
            )
            for found in resources
            if "/" not in found["name"]
        }

    def resolve(self, written: ObjectId, kind: Kind) -> ObjectId:
        namespace = (written.namespace or self.namespace) if kind.namespaced else ""
        return written._replace(namespace=namespace)

    async def reconnected(self) -> None:
        """Wait until the server is ready. Everyone who lost it shares one probe."""
        if self._recovery is None or self._recovery.done():
            self._recovery = asyncio.create_task(self._recover())
        await asyncio.shield(self._recovery)

    async def _recover(self) -> None:
        with contextlib.closing(_Outage(self._report, self._patience)) as outage:
            await outage.pause()
            while (reason := await self._why_not_ready()) is not None:
                self.proxy.take_up_new_login()
                outage.goes_on(self._unreachable(reason))
                await outage.pause()

    def _unreachable(self, reason: str) -> Diagnostic:
        fix = self.proxy.how_to_check if self.proxy.hang else "start it or log in"
        return Diagnostic(
            "cluster-unreachable",
            f"cannot reach the cluster of context {self.proxy.context.name}",
            notes=(self.proxy.hang or reason,),
            help=fix if self._patience else f"{fix}; devloop resumes by itself",
        )

    async def _why_not_ready(self) -> str | None:
        try:
            async with asyncio.timeout(_PROBE_TIMEOUT):
                async with self.proxy.pool.request("GET", "/readyz", {}) as response:
                    content = await response.read()
        except OSError as error:
            return (
                "it does not answer" if isinstance(error, TimeoutError) else self.proxy.last_error
            )
        if response.status == 401:
            return "it refuses the credentials"
        if response.status >= 500:
            return "it is starting" if b"check failed" in content else self.proxy.last_error
        return _SOMETHING_ELSE if _is_page(content) else None


class _Outage:
    """Owns one spell of failures: the pauses between tries, and its diagnostic until closed."""

    def __init__(self, report: Report, patience: float | None) -> None:
        self._report, self._patience = report, patience
        self._since: float | None = None
        self._is_reported = False

    async def pause(self) -> None:
        await asyncio.sleep(min(0.05 + self._duration() / 10, 1))

    def goes_on(self, diagnostic: Diagnostic) -> None:
        """Raises Problem once patience has run out."""
        if self._patience and self._duration() > self._patience:
            raise Problem(diagnostic)
        if not self._patience and self._duration() > _MENTION_OUTAGE_AFTER:
            self._is_reported = True
            self._report(self, [diagnostic])

    def close(self) -> None:
        if self._is_reported:
            self._report(self, [])

    def _duration(self) -> float:
        self._since = self._since or time.monotonic()
        return time.monotonic() - self._since


def json_object(content: bytes) -> Object | None:
    try:
        parsed = json.loads(content)
    except ValueError:
        return None
    return parsed if isinstance(parsed, dict) else None


def _is_page(content: bytes) -> bool:
    """HTML comes from a gateway or a login page, so its status says nothing of the object."""
    return content.lstrip().startswith(b"<")


def _error(status: int, content: bytes) -> ApiError | None:
    """None where the answer means that the server was not reached."""
    if status != 401 and (body := json_object(content)) is not None:
        return ApiError(status, body)
    if status == 401 or status in (500, 502):
        return None
    return ApiError(status, {"message": secrets.clip(content.decode(errors="replace").strip())})


def _root(api_version: str) -> str:
    return f"/{'apis' if '/' in api_version else 'api'}/{quote(api_version, errors='replace')}"


def _quoted(name: str) -> str:
    """A name with a slash, or `..`, must not turn into another object's path."""
    return (
        quote(name.replace("/", "%2F"), safe=":", errors="replace") if name.strip(".") else "%252E"
    )


def _url(path: str, query: dict[str, str]) -> str:
    return f"{path}?{urlencode(query)}" if query else path

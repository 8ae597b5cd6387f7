"""All that the store is told, and passes on to its followers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from devloop.diagnostics import Diagnostic
from devloop.manifests.diff import Change
from devloop.manifests.objects import ObjectId
from devloop.model.resources import Link


@dataclass(frozen=True)
class Log:
    """A line of output. The Devfile's own `print` has no source."""

    text: str
    # A resource's name, perhaps followed by a slash and which part of it is speaking.
    source: str = ""

    @property
    def resource(self) -> str:
        return self.source.partition("/")[0]


@dataclass(frozen=True)
class Reported:
    diagnostic: Diagnostic
    # The store's number for a diagnostic that stands until it is resolved.
    key: int = 0


@dataclass(frozen=True)
class Resolved:
    diagnostic: Diagnostic
    key: int


@dataclass(frozen=True)
class Downloading:
    name: str
    received: int = 0
    total: int | None = None
    finished: bool = False


@dataclass(frozen=True)
class Rendering:
    causes: tuple[Path, ...]


@dataclass(frozen=True)
class SourceSummary:
    call: str
    renderer: str
    objects: int


@dataclass(frozen=True)
class Rendered:
    causes: tuple[Path, ...]
    objects: int
    seconds: float
    first: bool
    changes: tuple[Change, ...]
    sources: tuple[SourceSummary, ...]
    watched: int


@dataclass(frozen=True)
class RenderFailed:
    causes: tuple[Path, ...]
    has_last_good: bool


@dataclass(frozen=True)
class Compared:
    """`changes` lead from `before` to `after`. `failed` means that `after` gave no result."""

    subject: str
    before: str
    after: str
    changes: tuple[Change, ...]
    causes: tuple[str, ...] = ()
    failed: bool = False


@dataclass(frozen=True)
class Connected:
    context: str
    namespace: str


@dataclass(frozen=True)
class Action:
    """`verb` is created, updated, re-created, deleted or left."""

    verb: str
    id: ObjectId
    reason: str = ""


@dataclass(frozen=True)
class Deployed:
    actions: tuple[Action, ...]


@dataclass(frozen=True)
class Withheld:
    """Something that would lose data, and so waits for the user's consent."""

    action: Literal["delete", "re-create", "overwrite"]
    id: ObjectId
    reason: str


@dataclass(frozen=True)
class Withholding:
    """All that waits for consent now."""

    items: tuple[Withheld, ...]


ResourceState = Literal[
    "idle", "waiting", "building", "updating", "starting", "ready", "failed", "removed"
]


@dataclass(frozen=True)
class ResourceStatus:
    name: str
    state: ResourceState
    detail: str = ""
    # Changes that wait for a trigger.
    pending: bool = False
    links: tuple[Link, ...] = ()
    labels: tuple[str, ...] = ()
    # The resources that hold it back.
    waiting_for: tuple[str, ...] = ()


Event = (
    Log
    | Reported
    | Resolved
    | Downloading
    | Rendering
    | Rendered
    | RenderFailed
    | Compared
    | Connected
    | Deployed
    | Withholding
    | ResourceStatus
)
Emit = Callable[[Event], None]

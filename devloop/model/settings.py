"""What the command line decided."""

import os
from dataclasses import dataclass, field
from pathlib import Path


def offline_by_environment() -> bool:
    return os.environ.get("DEVLOOP_OFFLINE", "").lower() not in ("", "0", "false", "no")


@dataclass(frozen=True)
class Settings:
    devfile: Path
    command: str = "render"
    args: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    context: str | None = None
    namespace: str | None = None
    project: str | None = None
    offline: bool = field(default_factory=offline_by_environment)
    cache: bool = True
    output: Path | None = None
    apply: bool = True
    recreate: bool = False
    delete_data: bool = False

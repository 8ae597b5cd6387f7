"""What a user can ask of the running loop. Every interface sends these same values."""

from dataclasses import dataclass

from devloop.model.events import Withheld


@dataclass(frozen=True)
class Trigger:
    """Apply a resource's pending changes, or else rebuild, restart or run it again."""

    resource: str


@dataclass(frozen=True)
class Reload:
    """Load and render again from nothing, without waiting for any writer."""


@dataclass(frozen=True)
class Recreate:
    """Re-create the objects that wait because an immutable field changed."""


@dataclass(frozen=True)
class Confirm:
    """Consent to what the user has been shown."""

    items: tuple[Withheld, ...]


Command = Trigger | Reload | Recreate | Confirm


@dataclass(frozen=True)
class CommandResult:
    """Whether a command was taken up. What comes of it shows in the store."""

    refusal: str = ""

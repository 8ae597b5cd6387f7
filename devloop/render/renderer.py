"""What all the renders of one run share."""

from collections.abc import Callable

from devloop.model.events import Emit
from devloop.model.settings import Settings
from devloop.process import Scope
from devloop.render.cache import Cache
from devloop.render.history import History
from devloop.render.runner import Runner
from devloop.render.scan.remote import Remotes
from devloop.render.slices.slicer import Slicers
from devloop.toolchain.toolbox import OFFLINE, Toolbox


class Renderer:
    """Owns what outlasts a load of the Devfile, and lends it to the sources that each load makes.

    Outside this package, use only `toolbox`, `on_retraction` and the methods.
    """

    def __init__(self, settings: Settings, emit: Emit) -> None:
        self.toolbox = Toolbox(emit, OFFLINE if settings.offline else "", settings.cache)
        # Called, from any thread, when a check finds that a result already given out was wrong.
        self.on_retraction: Callable[[], None] = lambda: None

        self.runner = Runner()
        self.remotes = Remotes(emit, settings.offline)
        self.cache = Cache(settings.cache)
        self.history = History(settings.cache)
        self.slicers = Slicers(self.cache, on_mismatch=self._retract)

    def forget(self) -> None:
        """Fetch, download and run again whatever is not known to be the same."""
        self.toolbox.failed_downloads.clear()
        self.remotes.forget()
        self.cache.forget()
        self.history.forget()

    @property
    def has_idle_work(self) -> bool:
        return bool(self.cache.unsaved or self.slicers.checks)

    def use_idle_time(self, scope: Scope) -> None:
        """Save the caches, then check slices. What is cancelled stays for the next time."""
        while backlog := self.cache.unsaved or self.slicers.checks:
            backlog.do_next(scope)

    def save_caches(self) -> None:
        """The part of the idle work that must be done before exit."""
        self.cache.save()

    def _retract(self) -> None:
        self.history.distrust_results()
        self.on_retraction()

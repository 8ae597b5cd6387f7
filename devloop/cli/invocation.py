"""One run of a command: its arguments, its output streams and its Devfile."""

import errno
import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from devloop.cli.streams import PrivateCopy
from devloop.diagnostics import Diagnostic, Problem
from devloop.engine.store import Store
from devloop.model.events import Event, Reported
from devloop.model.settings import Settings, offline_by_environment
from devloop.process.descriptors import own_descriptor, resolve_to_descriptor
from devloop.view.base import LogWriter, View

if TYPE_CHECKING:
    from devloop.devfile.session import Session

DEVFILE_NAMES = ("Devfile.py", "Tiltfile")
# These keep stdout for their result, and say everything else on stderr.
_RESULT_ON_STDOUT = ("render", "diff", "explain", "tools", "setters", "completion")


class UsageError(Problem):
    pass


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


class Invocation:
    def __init__(self, arguments: Namespace) -> None:
        self.arguments = arguments
        self.offline: bool = arguments.offline or offline_by_environment()
        # Whatever a Devfile or its children write to descriptor 1 must not end up in the result.
        self.stdout, self._stderr = PrivateCopy(1), PrivateCopy(2)
        self._is_on_terminal = self.stdout.isatty()
        os.dup2(2, 1)
        has_result = arguments.command in _RESULT_ON_STDOUT
        self.store, self._result_store = Store(), Store() if has_result else None
        self.view = self._view_on(self._stderr if has_result else self.stdout, self.store)
        self._printed = sys.stdout = sys.stderr = LogWriter(self.store.publish)

    @cached_property
    def result(self) -> View:
        """The view on stdout."""
        return self._view_on(self.stdout, self._result_store) if self._result_store else self.view

    def show_result(self, event: Event) -> None:
        self.result.store.publish(event)

    @cached_property
    def session(self) -> "Session":
        """From here on, the working folder is the Devfile's."""
        from devloop.devfile.session import Session

        arguments, devfile = self.arguments, self._devfile()
        settings = Settings(
            devfile,
            arguments.command,
            arguments.args,
            tuple(arguments.resources),
            arguments.context,
            arguments.namespace,
            arguments.project,
            self.offline,
            not arguments.no_cache,
            self._output(),
            not arguments.no_apply,
            arguments.recreate,
            arguments.delete_data,
        )
        if kubeconfig := os.environ.get("KUBECONFIG"):
            paths = filter(None, kubeconfig.split(os.pathsep))
            os.environ["KUBECONFIG"] = os.pathsep.join(map(os.path.abspath, paths))
        os.chdir(devfile.parent)
        os.environ["PWD"] = str(devfile.parent)
        return Session(settings, self.store.publish, self.store.report)

    def report(self, diagnostics: Iterable[Diagnostic]) -> None:
        for diagnostic in diagnostics:
            self.store.publish(Reported(diagnostic))

    def fail(self, diagnostic: Diagnostic) -> None:
        if not self.arguments.json and self.view.file is not self._stderr:
            self.view.finish()
            self.view = self._view_on(self._stderr, self.store, live=False)
        self.report([diagnostic])

    def save_caches(self) -> None:
        if "session" in vars(self):
            self.session.renderer.save_caches()

    def finish_output(self) -> None:
        """It may wait for a pager, so signals must still be heeded."""
        self._printed.close()
        for view in self._views:
            view.finish()

    @property
    def _views(self) -> set[View]:
        return {self.view, vars(self).get("result", self.view)}

    def close(self) -> None:
        self._printed.close()
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
        for view in self._views:
            view.close()

    def report_lost_output(self) -> bool:
        """After `close`, when all has been written. A reader that has gone is no fault."""
        failure = self.stdout.failure
        if not failure or failure.errno == errno.EPIPE or self._is_on_terminal:
            return False
        message = f"cannot write to stdout: {failure.strerror}"
        fix = "check the file that it is redirected to, and the disk"
        view = self._view_on(self._stderr, self.store, live=False)
        self.store.publish(Reported(Diagnostic("output-refused", message, help=fix)))
        view.close()
        return True

    def _output(self) -> Path | None:
        written = self.arguments.output
        if not written or written == "-":
            return None
        if os.path.basename(written) in ("", ".", ".."):
            message = f"-o {written} names a folder"
            raise Problem(Diagnostic("output-refused", message, help="name a file or a pipe"))
        path = resolve_to_descriptor(written)
        descriptor = own_descriptor(path)
        if descriptor == 1:  # which leads to stderr by now
            return Path(f"/dev/fd/{self.stdout.fileno()}")
        # Of the open descriptors, only those that the caller passed on are inheritable.
        if descriptor is not None and not (path.exists() and os.get_inheritable(descriptor)):
            message, fix = f"-o {written} is not open", f"redirect it, as in `{descriptor}>FILE`"
            raise Problem(Diagnostic("output-refused", message, help=fix))
        return path

    def _devfile(self) -> Path:
        given = self.arguments.file
        folder = Path(given or ".")
        options = [folder / name for name in DEVFILE_NAMES] if folder.is_dir() else [folder]
        for path in options:
            if os.path.isfile(path):
                return path.parent.resolve() / path.name
        message = f"{given} does not exist" if given else "there is no Devfile.py or Tiltfile here"
        fix = "run `devloop init` to write one, or name one with -f"
        raise Problem(Diagnostic("no-devfile", message, help=fix))

    def _view_on(self, file: TextIO, store: Store, live: bool = True) -> View:
        if self.arguments.json:
            from devloop.view.json_lines import JsonView

            return JsonView(file, store)
        if file.isatty() and not self.arguments.stream and os.environ.get("TERM") != "dumb":
            from devloop.view.terminal import TerminalView

            return TerminalView(file, store, live=live and self.arguments.command == "up")
        from devloop.view.plain import PlainView

        return PlainView(file, store)

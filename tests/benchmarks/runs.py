"""When kustomize runs, seen without a wrapper: a process holds its program's file open."""

import time

from watchdog import events
from watchdog.observers import Observer


class Runs(events.FileSystemEventHandler):
    def __init__(self, program):
        self._program, self._opened, self._closed = program, [], []
        self._observer = Observer()

    def __enter__(self):
        wanted = [events.FileOpenedEvent, events.FileClosedNoWriteEvent]
        self._observer.schedule(self, str(self._program.parent), event_filter=wanted)
        self._observer.start()
        return self

    def __exit__(self, *_):
        self._observer.stop()
        self._observer.join()

    def on_opened(self, event):
        self._opened.append(time.perf_counter())

    def on_closed_no_write(self, event):
        self._closed.append(time.perf_counter())

    def seconds_between(self, start, end):
        """From the last launch to the last exit: a run that was given up counts against devloop."""
        launched = max(at for at in self._opened if start < at < end)
        return max(at for at in self._closed if launched < at < end) - launched

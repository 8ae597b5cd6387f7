"""`-o FILE`: a regular file is replaced atomically, for its owner alone. A stream is added to."""

import errno
import os
import stat
from pathlib import Path
from typing import NoReturn

from devloop.devfile.load import Load
from devloop.diagnostics import Diagnostic, Problem, relative
from devloop.manifests.objects import join
from devloop.model.config import Config
from devloop.process.descriptors import is_descriptor, own_descriptor
from devloop.process.files import replace_file


def write_output(path: Path, load: Load, config: Config) -> None:
    if load.reads(path):
        message = f"-o {relative(path)} would overwrite a file that the render reads"
        _refuse(message, "name a file outside the inputs")
    # The loop must not stand still until someone opens the other end of a pipe.
    may_wait = load.context.session.settings.command == "render"
    try:
        _write(path, join(config.manifests).encode(), may_wait)
    except OSError as error:
        if isinstance(error, BrokenPipeError) and may_wait:
            raise
        if error.errno == errno.ENXIO and path.is_fifo():
            _refuse(f"nothing reads from the pipe {relative(path)}", "start its reader, and save")
        name = "the stream of -o" if own_descriptor(path) is not None else relative(path)
        _refuse(f"cannot write {name}: {error.strerror}", "check the path and the disk")


def _write(path: Path, data: bytes, may_wait: bool) -> None:
    if (descriptor := own_descriptor(path)) is not None:
        # Opening it anew would lose the position in a file that the shell has redirected to.
        with open(descriptor, "wb", closefd=False) as stream:
            stream.write(data)
        return
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        mode = stat.S_IFREG
    if is_descriptor(path) or stat.S_ISFIFO(mode) or stat.S_ISCHR(mode):
        flags = os.O_WRONLY | os.O_APPEND | os.O_NOCTTY | (0 if may_wait else os.O_NONBLOCK)
        with open(os.open(path, flags), "wb") as stream:
            os.set_blocking(stream.fileno(), True)
            stream.write(data)
    elif stat.S_ISREG(mode):
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, data)
    else:
        kind = "a folder" if stat.S_ISDIR(mode) else "a socket" if stat.S_ISSOCK(mode) else "a disk"
        _refuse(f"-o {relative(path)} is {kind}", "name a file or a pipe")


def _refuse(message: str, fix: str) -> NoReturn:
    raise Problem(Diagnostic("output-refused", message, help=fix)) from None

"""`-o FILE`: the render, replaced atomically and readable by its owner alone."""

import os
from pathlib import Path

from devloop.config.load import Load
from devloop.diagnostics import Diagnostic, Problem, relative
from devloop.manifests.objects import join
from devloop.model.config import Config
from devloop.process.files import replace_file


def write_output(path: Path, load: Load, config: Config) -> None:
    if load.reads(path):
        message = f"-o {relative(path)} would overwrite a file that the render reads"
        raise Problem(Diagnostic("output-refused", message, help="name a file outside the inputs"))
    data = join(config.manifests).encode()
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            path.write_bytes(data)  # a device or a pipe must not be replaced
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(path, data)
    except OSError as error:
        message = f"cannot write {relative(path)}: {error.strerror}"
        raise Problem(
            Diagnostic("output-refused", message, help="check the path and the disk")
        ) from None

"""Writing files without putting a half-written one over a good one."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def staged(target: Any) -> Iterator[Any]:
    """Yields a path to write to. If that succeeds, the files are moved to `target`.

    Other files in a target folder stay. Remote addresses and open files are written directly.
    """
    if not isinstance(target, str | os.PathLike) or "://" in str(target):
        yield target
        return
    folder, name = os.path.split(os.path.realpath(target))
    Path(folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".saving-") as stage:
        yield os.path.join(stage, name)
        for path in sorted(Path(stage).rglob("*")):
            destination = folder / path.relative_to(stage)
            if path.is_dir():
                destination.mkdir(exist_ok=True)
            else:
                if destination.exists():
                    shutil.copymode(destination, path)
                path.replace(destination)

"""Writing files without putting a half-written one over a good one."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_PREFIX = ".saving-"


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
    remove_abandoned(Path(folder))
    with _new_stage(folder) as stage:
        yield os.path.join(stage, name)
        for path in sorted(Path(stage).rglob("*")):
            destination = folder / path.relative_to(stage)
            if path.is_dir():
                destination.mkdir(exist_ok=True)
            else:
                if destination.exists():
                    shutil.copymode(destination, path)
                path.replace(destination)


def remove_abandoned(folder: Path) -> None:
    """Removes the stages that killed processes have left. A live one holds a lock on its own."""
    for stage in folder.glob(f"{_PREFIX}*"):
        with _locked(stage, waits=False) as is_ours:
            if is_ours:
                shutil.rmtree(stage, ignore_errors=True)


@contextlib.contextmanager
def _new_stage(folder: str) -> Iterator[str]:
    while True:
        with tempfile.TemporaryDirectory(dir=folder, prefix=_PREFIX) as stage, _locked(stage, True):
            if os.path.isdir(stage):  # Until it was locked, it looked abandoned to other saves.
                yield stage
                return


@contextlib.contextmanager
def _locked(folder: str | Path, waits: bool) -> Iterator[bool]:
    """Yields whether it has the lock, which not every system offers."""
    with contextlib.ExitStack() as stack:
        has_lock = False
        if sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError):
                stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
                fcntl.flock(handle, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB))
                has_lock = True
        yield has_lock

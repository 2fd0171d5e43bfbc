"""Keeping the two files of a `BackupAndRestore` in step.

Keras writes the weights, and then the epoch to another file. A run that is killed between the two
would repeat an epoch, and one that is killed during the second could not resume at all.
"""

import contextlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras

from keras_rbm import backend
from keras_rbm._utils import files, keras_internals


def guarded(callbacks: Sequence[Any]) -> list[Any]:
    """The callbacks, with a guard before each backup to a local folder."""
    found: list[Any] = []
    for callback in callbacks:
        is_backup = isinstance(callback, keras.callbacks.BackupAndRestore)
        if is_backup and "://" not in str(callback.backup_dir):
            found.append(_Guard(callback))
        found.append(callback)
    return found


class _Guard(keras.callbacks.Callback):
    """Notes which epoch the coming weights belong to, and mends Keras's record from that."""

    def __init__(self, backup: keras.callbacks.BackupAndRestore) -> None:
        super().__init__()
        self._weights, self._record = map(Path, keras_internals.backup_files(backup))
        self._note = self._record.with_name("coming_epoch.json")
        self._deletes = backup.delete_checkpoint

    def on_train_begin(self, logs: Any = None) -> None:
        files.remove_abandoned(self._note.parent)
        if not self._weights.exists():  # A record alone would skip epochs that were never restored.
            self._record.unlink(missing_ok=True)
            return
        note, record = _read(self._note), _read(self._record)
        if note is None and record is not None:
            return
        note = note or {"epoch": 0}
        with contextlib.suppress(OSError):  # Keras has its own way out for damaged weights.
            self.model.load_weights(self._weights)
            if record is None or note["updates"] == self._updates():
                _write(self._record, {"epoch": note["epoch"], "batch": 0})

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        _write(self._note, {"epoch": epoch + 1, "updates": self._updates()})

    def on_train_end(self, logs: Any = None) -> None:
        if self._deletes:  # They go first, so that a half deleted backup counts for none.
            self._weights.unlink(missing_ok=True)
        self._note.unlink(missing_ok=True)

    def _updates(self) -> list[int]:
        return [int(backend.to_numpy(layer.store.step)) for layer in self.model.stages]


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_text())
    except (FileNotFoundError, json.JSONDecodeError):
        return None


def _write(path: Path, contents: Any) -> None:
    with files.staged(path) as stage:
        Path(stage).write_text(json.dumps(contents))

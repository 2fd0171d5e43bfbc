"""Training that survives an interruption, and fine-tuning."""

import dataclasses
import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

import keras_rbm as kr
from reproduction import records
from reproduction.splits import Split

# With fewer rows, writing a backup would take about as long as the epoch.
_BACKUP_FROM = 20_000


class Stages:
    """Keeps each trained model in a folder, under a digest of all that led to it."""

    def __init__(self, folder: Path, *origin: Any) -> None:
        self._folder, self._history = folder, list(origin)
        self.earlier_seconds = 0.0  # Spent in other processes, on the stages that were loaded.

    def made(self, settings: Any, make: Callable[[], keras.Model]) -> keras.Model:
        self._history.append(settings)
        path, note = self._path(".keras"), self._path(".json")
        if note.exists():
            self.earlier_seconds += records.read(note)["seconds"]
            return keras.saving.load_model(path)
        start = time.process_time()
        model = make()
        self._folder.mkdir(parents=True, exist_ok=True)
        model.save(path)
        records.write(note, json.dumps({"seconds": time.process_time() - start}))
        return model

    def fit_options(self, rows: int) -> dict[str, Any]:
        """For a `fit` inside `made`."""
        backups = [keras.callbacks.BackupAndRestore(self._path(".backup"))] * (rows >= _BACKUP_FROM)
        return {"verbose": 0, "callbacks": backups}

    def _path(self, suffix: str) -> Path:
        return self._folder / (records.digest(self._history) + suffix)


@dataclasses.dataclass(frozen=True)
class Tuning:
    """Fine-tuning by `fine_tune`, or by conjugate gradient."""

    tuning_epochs: int = 40
    tuning_batch: int = 100
    tuning_rate: float = 0.003
    weight_decay: float = 0.0
    hidden_dropout: float = 0.5
    input_dropout: float = 0.2
    smoothing: float = 0.0
    adversarial: float = 0.0
    conjugate_gradient: bool = False


def fine_tuned(classifier: keras.Model, train: Split, how: Tuning, **options: Any) -> keras.Model:
    """Trains the classifier in place. It has the hidden layers' dropout already."""
    x, y = train
    if how.conjugate_gradient:
        kr.fine_tuning.conjugate_gradient(classifier, x, y, epochs=how.tuning_epochs, verbose=False)
        return classifier
    kr.fine_tuning.fine_tune(
        classifier,
        x,
        y,
        epochs=how.tuning_epochs,
        batch_size=how.tuning_batch,
        learning_rate=how.tuning_rate,
        adversarial_step=how.adversarial,
        weight_decay=how.weight_decay,
        input_dropout=how.input_dropout,
        label_smoothing=how.smoothing,
        **options,
    )
    return classifier


def probabilities(classifier: keras.Model, x: np.ndarray) -> np.ndarray:
    return classifier.predict(x.reshape(-1, *classifier.input_shape[1:]), 500, verbose=0)


def untrained(width: int, sizes: Sequence[int], seed: int, hidden: str = "bernoulli") -> kr.DBN:
    """Layers with Keras's usual initial weights, for the classifier that has no pretraining."""
    start = {"kernel_initializer": "glorot_uniform", "bias_initializer": "zeros", "centered": False}
    model = kr.DBN(sizes, hidden=hidden, seed=seed, **start)
    model.build((None, width))
    return model

"""Opening a saved model, with a plain reason where a file is not one."""

import os
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import keras

_PARTS = {"config.json", "model.weights.h5"}
# Which one zipfile raises depends on the field that is damaged.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


def load_model(
    filepath: str | os.PathLike[str],
    custom_objects: Mapping[str, Any] | None = None,
    compile: bool = True,
) -> keras.Model:
    """Opens a `.keras` file: a model of this package, a classifier, or any other Keras model.

    It is `keras.saving.load_model` in safe mode, after a check that the file is whole. Keras
    alone reports a file that was cut short as "not found".

    Args:
        filepath: The file that `save` wrote.
        custom_objects: Classes of your own that the model uses, by name.
        compile: Whether to restore the optimiser, so that training can go on.
    """
    if problem := _problem_with(filepath):
        raise ValueError(f"Cannot open {os.fspath(filepath)}: {problem}")
    return keras.saving.load_model(filepath, custom_objects, compile, safe_mode=True)


def _problem_with(filepath: str | os.PathLike[str]) -> str | None:
    if os.path.isdir(filepath):
        return "it is a folder. Pass a `.keras` file; `tf.saved_model.load` opens an export."
    with open(filepath, "rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            if part := archive.testzip():
                return f"its part {part} is damaged. Copy or save the model again."
        except _UNREADABLE:
            return (
                "it was cut short or damaged, or is not a `.keras` file. Copy or save the model "
                "again. A `.weights.h5` file goes to a model's `load_weights`."
            )
    if not set(archive.namelist()) >= _PARTS:
        return "it is a zip archive with no Keras model. Pass a file that `save` wrote."
    return None

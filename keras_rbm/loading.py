"""Opening a saved model, with a plain reason where a file is not one."""

import os
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import keras

_PARTS = {"config.json", "model.weights.h5"}


def load_model(
    filepath: str | os.PathLike[str],
    custom_objects: Mapping[str, Any] | None = None,
    compile: bool = True,
) -> keras.Model:
    """Opens a `.keras` file that holds a model or a layer of this package.

    It is `keras.saving.load_model` in safe mode, after a check that the file is whole and is ours.
    Keras alone reports a file that was cut short as "not found".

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
    try:
        with zipfile.ZipFile(filepath) as archive:
            if part := archive.testzip():
                return f"its part {part} is damaged. Copy or save the model again."
            if not set(archive.namelist()) >= _PARTS:
                return "it is a zip archive with no Keras model. Pass a file that `save` wrote."
            config = archive.read("config.json")
    except (zipfile.BadZipFile, zlib.error):
        return (
            "it was cut short, or is not a `.keras` file. Copy or save the model again. A "
            "`.weights.h5` file goes to a model's `load_weights`."
        )
    if b'"keras_rbm>' not in config:
        return "its model has no part from keras_rbm. Open it with `keras.saving.load_model`."
    return None

"""A call of `export`: its arguments, and the choice of a writer."""

import functools
import os
from collections.abc import Sequence
from typing import Any

import keras

from keras_rbm import backend
from keras_rbm._utils import arguments, files, warnings
from keras_rbm.data import checks
from keras_rbm.export import portable, saved_model
from keras_rbm.layers.stages import Stages


@backend.full_precision()
def export(
    stages: Stages,
    filepath: str | os.PathLike[str],
    format: str,
    verbose: bool | None,
    input_signature: Any,
    endpoints: str | Sequence[str] | None,
) -> None:
    stages.require_arrays()
    whole, bottom = stages.network(), stages.bottom
    arguments.choice("format", format, ("tf_saved_model", *portable.FORMATS))
    rows = _rows(input_signature, bottom.row_shape, bottom.dtype)
    if format in portable.FORMATS:
        names = _endpoints(endpoints or "serve", tuple(saved_model.RESULTS))
        portable.check(format, names, bottom.dtype, filepath)
        write = functools.partial(portable.write, whole, format)
    else:
        energy = ("free_energy",) if len(whole) == 1 else ()
        downward = ("reconstruct", "impute", "sample") if stages.has_way_down() else ()
        names = _endpoints(endpoints, ("serve", *energy, *downward))
        if os.fspath(filepath).endswith((".onnx", ".tflite")):
            warnings.warn(f'{filepath} will be a SavedModel. Pass format="onnx" or "litert".')
        write = functools.partial(saved_model.write, whole, names)
    with files.staged(filepath) as path:
        write(rows, bottom.dtype, path)
    if verbose is None or verbose:
        print(f"Exported {', '.join(names)} to {os.fspath(filepath)}")


def _rows(input_signature: Any, row_shape: tuple[int, ...], dtype: str) -> keras.InputSpec:
    """The spec of an export's rows, with a shape, a dtype and a name."""
    specs = input_signature if isinstance(input_signature, list | tuple) else [input_signature]
    spec = keras.InputSpec(shape=(None, *row_shape)) if specs[0] is None else specs[0]
    checks.row_shape(tuple(spec.shape[1:]), row_shape)
    return keras.InputSpec(spec.dtype or dtype, tuple(spec.shape), name=spec.name or "x")


def _endpoints(wanted: str | Sequence[str] | None, offered: tuple[str, ...]) -> tuple[str, ...]:
    """The names to export, each once."""
    if wanted is None:
        return offered
    names = (wanted,) if isinstance(wanted, str) else tuple(dict.fromkeys(wanted))
    if not names or not set(names) <= set(offered):
        raise ValueError(
            f"`endpoints` must name one or more of {list(offered)}; received {wanted!r}."
        )
    return names

"""The arguments of `export`, checked and completed."""

from collections.abc import Sequence
from typing import Any

import keras

from keras_rbm.data import checks


def rows(input_signature: Any, row_shape: tuple[int, ...], dtype: str) -> keras.InputSpec:
    """The spec of an export's rows, with a shape, a dtype and a name."""
    specs = input_signature if isinstance(input_signature, list | tuple) else [input_signature]
    spec = keras.InputSpec(shape=(None, *row_shape)) if specs[0] is None else specs[0]
    checks.row_shape(tuple(spec.shape[1:]), row_shape)
    return keras.InputSpec(spec.dtype or dtype, tuple(spec.shape), name=spec.name or "x")


def endpoints(wanted: str | Sequence[str] | None, offered: tuple[str, ...]) -> tuple[str, ...]:
    """The names to export, each once."""
    if wanted is None:
        return offered
    names = (wanted,) if isinstance(wanted, str) else tuple(dict.fromkeys(wanted))
    if not names or not set(names) <= set(offered):
        raise ValueError(
            f"`endpoints` must name one or more of {list(offered)}; received {wanted!r}."
        )
    return names

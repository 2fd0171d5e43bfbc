"""The layout of a layer's weights in saved files.

Keras numbers weights in their order of creation, so adding one would break older files. Ours are
saved under their names, beside a format version. A subclass's own are numbered. Version 2 adds the
names of the data's columns, and is written only if there are any.
"""

import json
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_rbm._utils import keras_internals
from keras_rbm.backend import Variable
from keras_rbm.layers.store import Store

FORMAT_VERSION = 2
_NAMES = "column_names"


def save(layer: keras.Layer, store: Store, file: Any) -> None:
    file["format_version"] = FORMAT_VERSION if store.column_names else 1
    if store.column_names:
        file[_NAMES] = np.frombuffer(json.dumps(store.column_names).encode(), "uint8")
    for key, weight in _keyed(layer, store, set()).items():
        file[key] = ops.convert_to_numpy(weight)


def load(layer: keras.Layer, store: Store, file: Any) -> None:
    """Raises before any weight changes, if the file does not fit."""
    saved = set(file.keys())
    if "format_version" in saved and (version := file["format_version"][()]) > FORMAT_VERSION:
        raise ValueError(
            f"The file has keras_rbm format {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade keras_rbm."
        )
    weights = _keyed(layer, store, saved)
    expected = {key: tuple(weight.shape) for key, weight in weights.items()}
    found = {key: tuple(file[key].shape) for key in saved - {"format_version", _NAMES}}
    if found != expected:
        raise ValueError(
            f"Layer {layer.name!r} expected {dict(expected.items() - found.items())}, and the "
            f"file has {dict(found.items() - expected.items())}. Build the model with the "
            "arguments that it was saved with."
        )
    for key, weight in weights.items():
        weight.assign(file[key])
    store.column_names = tuple(json.loads(bytes(file[_NAMES][()]))) if _NAMES in saved else None
    if store.built and store.settings.prior:
        store.counted_rows = int(file["rows"][()])


def _keyed(layer: keras.Layer, store: Store, saved: set[str]) -> dict[str, Variable]:
    ours = [*store.variables.parameters, *store.variables.states] if store.built else []
    keyed = {weight.name: weight for weight in ours}
    others = [w for w in keras_internals.own_weights(layer) if keyed.get(w.name) is not w]
    for number, weight in enumerate(others):
        # The first release saved these by name too.
        named = weight.name in saved and weight.name not in keyed
        keyed[weight.name if named else str(number)] = weight
    return keyed

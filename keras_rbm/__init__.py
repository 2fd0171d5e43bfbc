"""Boltzmann machines for TensorFlow and Keras 3.

The names in `__all__`, here and in the modules listed there, are public. All else is private.
"""

import importlib
from types import ModuleType

from keras_rbm import (
    callbacks,
    diagnostics,
    fine_tuning,
    layers,
    optimizers,
    presets,
    samplers,
    units,
)
from keras_rbm.couplings.uncertainty import WeightUncertainty
from keras_rbm.likelihood.estimate import Estimate
from keras_rbm.models.dbm import DBM
from keras_rbm.models.dbn import DBN
from keras_rbm.models.rbm import RBM

__version__ = "0.1.0"

__all__ = [
    "DBM",
    "DBN",
    "RBM",
    "Estimate",
    "WeightUncertainty",
    "callbacks",
    "datasets",
    "diagnostics",
    "fine_tuning",
    "layers",
    "optimizers",
    "presets",
    "samplers",
    "units",
]

# These import large libraries, so they are loaded on first use.
_LAZY = {"datasets"}


def __getattr__(name: str) -> ModuleType:
    if name in _LAZY:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

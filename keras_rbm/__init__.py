"""Boltzmann machines for TensorFlow and Keras 3.

The names in `__all__` are public: here, in the modules listed there, and in `plots`, `sklearn`
and `tables`. All else is private.
"""

import importlib
from types import ModuleType

from keras_rbm import (
    callbacks,
    couplings,
    diagnostics,
    fine_tuning,
    layers,
    optimizers,
    presets,
    random,
    samplers,
    testing,
    units,
)
from keras_rbm._utils.warnings import FitWarning
from keras_rbm.core.machine import Machine
from keras_rbm.couplings.uncertainty import WeightUncertainty
from keras_rbm.likelihood.estimate import Estimate
from keras_rbm.models.class_rbm import ClassRBM
from keras_rbm.models.dbm import DBM
from keras_rbm.models.dbn import DBN
from keras_rbm.models.loading import load_model
from keras_rbm.models.rbm import RBM
from keras_rbm.tuning.search import tune

__version__ = "0.1.0"

__all__ = [
    "DBM",
    "DBN",
    "RBM",
    "ClassRBM",
    "Estimate",
    "FitWarning",
    "Machine",
    "WeightUncertainty",
    "callbacks",
    "couplings",
    "datasets",
    "diagnostics",
    "fine_tuning",
    "layers",
    "load_model",
    "optimizers",
    "presets",
    "random",
    "samplers",
    "testing",
    "tune",
    "units",
]

# These import large libraries, so they are loaded on first use. The optional ones are public too,
# but are not in `__all__`, so that `import *` works without matplotlib, pandas and scikit-learn.
_LAZY = {"datasets", "plots", "sklearn", "tables"}


def __getattr__(name: str) -> ModuleType:
    if name in _LAZY:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

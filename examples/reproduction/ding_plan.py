"""The cells of Ding et al. (2016), and the settings of each."""

import dataclasses

from reproduction.ding import MODELS, Settings, measure
from reproduction.training import Tuning

__all__ = ["DATA", "MODELS", "SCHEDULES", "measure", "plan"]

DATA = ["mnist_basic", "mnist", "rectangles"]
SCHEDULES = ["smoke", "default", "long", "paper"]

# Test errors in Tables 3 and 5.
_ORDER = ["dbm", "wdbm", "dbn", "wdbn", "dropout_dbn", "wssdbm", "rbm", "dropout_rbm", "wrbm"]
PUBLISHED = {
    data: dict(zip(_ORDER, errors, strict=False))
    for data, errors in {
        "mnist_basic": [1115, 1016, 1283, 1251, 1257, 1022, 1811, 1633, 1567],
        "mnist": [94, 92, 105, 101, 99, 103],
        "rectangles": [1309, 1139, 1278, 367, 778, 477, 2586, 2175, 1979],
    }.items()
}

_SIZES = {"rbm": (1000,), "dbn": (1000, 2000), "dbm": (1000, 1000)}
# Chosen on validation rows. A family's entry overrides its data set's.
_DIGITS = {
    "joint_rate": 0.004,
    "tuning_epochs": 30,
    "hidden_dropout": 0.2,
    "input_dropout": 0.2,
    "smoothing": 0.05,
}
_BY_DATA = {
    "mnist_basic": _DIGITS,
    "mnist": _DIGITS | {"batch": 250, "tuning_batch": 250},
    "rectangles": {
        "layer_epochs": 100,
        "tuning_epochs": 200,
        "hidden_dropout": 0.1,
        "input_dropout": 0.5,
        "smoothing": 0.1,
    },
}
_BY_FAMILY = {
    ("mnist_basic", "rbm"): {"layer_epochs": 60, "tuning_epochs": 40, "tuning_rate": 0.01},
    ("mnist_basic", "dbn"): {"layer_epochs": 40, "sampler": "pcd"},
    ("mnist_basic", "dbm"): {"layer_epochs": 30, "joint_epochs": 60},
    ("mnist", "dbn"): {"layer_epochs": 15, "sampler": "pcd"},
    ("mnist", "dbm"): {"layer_epochs": 8, "joint_epochs": 20},
    ("rectangles", "rbm"): {"sampler": "pcd", "tuning_rate": 0.01},
    ("rectangles", "dbn"): {"sampler": "pcd"},
    ("rectangles", "dbm"): {"joint_epochs": 50},
}
_BY_TREATMENT = {
    "dropout": {"sampler": "cd"},
    # From a mean of 0 the spikes barely vary, and a larger one magnifies each step of fine-tuning.
    "slabs": {"slab_mean": 1.0, "slab_precision": 16.0},
}
_BY_SCHEDULE = {
    "smoke": {"rows": 200, "layer_epochs": 2, "joint_epochs": 2, "tuning_epochs": 20},
    "default": {},
    # The defaults of `fine_tune`, with the dropout that they were chosen for.
    "long": {
        "tuning_batch": 100,
        "tuning_rate": 0.005,
        "weight_decay": 0.02,
        "hidden_dropout": 0.1,
        "input_dropout": 0.0,
        "smoothing": 0.0,
        "adversarial": 0.2,
    },
    "paper": {
        **dataclasses.asdict(Tuning()),  # Conjugate gradient uses none of the chosen ones.
        "sampler": "cd",
        "layer_epochs": 200,
        "joint_epochs": 300,
        "mean_field_steps": 10,
        "conjugate_gradient": True,
        "tuning_epochs": 100,
    },
}
_BY_CELL = {("mnist", "long"): {"tuning_epochs": 20}}


def plan(data: str, model: str, schedule: str) -> tuple[Settings, int] | None:
    kind = MODELS[model]
    if (data, kind.family) not in _BY_FAMILY:
        return None
    chosen = _BY_DATA[data] | _BY_FAMILY[data, kind.family] | _BY_SCHEDULE[schedule]
    chosen |= _BY_CELL.get((data, schedule), {}) | _BY_TREATMENT.get(kind.treatment, {})
    settings = Settings(sizes=_SIZES[kind.family], **chosen)
    if schedule == "smoke":
        return dataclasses.replace(settings, sizes=tuple(n // 20 for n in settings.sizes)), 1
    quick = schedule == "default" and (kind.family == "rbm" or data == "rectangles")
    best = (data, model, schedule) == ("mnist", "dbn", "long")
    return settings, 3 if quick else 2 if best else 1

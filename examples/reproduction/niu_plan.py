"""The cells of Niu et al., and the settings of each."""

import dataclasses
from typing import Any, NamedTuple

from reproduction.niu import Settings, measure

__all__ = ["DATA", "MODELS", "SCHEDULES", "measure", "plan"]

DATA = ["cbcl_faces"]
SCHEDULES = ["smoke", "default", "paper"]


class Model(NamedTuple):
    title: str
    published: float | None  # Accuracy in Table I.
    settings: dict[str, Any]


# Chosen on validation rows.
_PAPER = {"rate": 0.002}
_NORMALISED = {"preprocessing": "equalised"}
_NETWORK = _NORMALISED | {
    "hidden": "truncated_gaussian",
    "epochs": 50,
    "tuning_epochs": 100,
    "hidden_dropout": 0.2,
    "input_dropout": 0.7,
    "smoothing": 0.1,
}
_PATCHES = _NORMALISED | {"units": 64, "epochs": 5}
MODELS = {
    "pixels": Model("Raw pixels", None, {}),
    "untrained": Model("Untrained GRBM", None, {}),
    "grbm": Model("GRBM", 75.40, _PAPER),
    "pc_grbm": Model("PC-GRBM", 86.13, _PAPER),
    "rpc_grbm": Model("RPC-GRBM", 91.47, _PAPER),
    "spc_grbm": Model("SPC-GRBM", 95.59, _PAPER),
    "learned_scale": Model("Default GRBM, which learns σ", None, {}),
    "normalised_pixels": Model("Normalised pixels", None, _NORMALISED),
    "unpretrained": Model("Normalised, no pretraining", None, _NETWORK),
    "fine_tuned": Model("Normalised, fine-tuned GRBM", None, _NETWORK),
    "svm_pixels": Model("Normalised pixels, SVM", None, _NORMALISED),
    "untrained_patches": Model("Normalised, untrained patch GRBM, SVM", None, _PATCHES),
    "patches": Model("Normalised, patch GRBM, SVM", None, _PATCHES),
}
_BY_SCHEDULE = {
    "smoke": {"rows": 300, "units": 20, "epochs": 2, "tuning_epochs": 10},
    "default": {},
    "paper": {"epochs": 2000},
}


def plan(data: str, model: str, schedule: str) -> tuple[Settings, int]:
    # The baselines are not in the paper, and keep their own epochs.
    own = "default" if schedule == "paper" and MODELS[model].published is None else schedule
    settings = dataclasses.replace(Settings(**MODELS[model].settings), **_BY_SCHEDULE[own])
    return settings, 1 if schedule == "smoke" or model.endswith("pixels") else 3

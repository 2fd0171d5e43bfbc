"""The methods that take or give rows, each sent on to the code for arrays or for tables."""

import importlib
from typing import Any

import numpy as np

from keras_rbm._utils import arguments, limits
from keras_rbm.layers.stages import Stages
from keras_rbm.likelihood.estimate import Estimate
from keras_rbm.models import sampling, scoring
from keras_rbm.units.table import Encoded


def tables() -> Any:
    """The module `models.tables`, which is imported late because pandas is optional."""
    return importlib.import_module("keras_rbm.models.tables")


def reconstruct(stages: Stages, x: Any, probabilities: bool) -> Any:
    return (tables() if _is_table(stages, x) else sampling).reconstruct(stages, x, probabilities)


def impute(
    stages: Stages,
    x: Any,
    steps: int,
    runs: int,
    seed: int | None,
    probabilities: bool,
    draws: int | None,
) -> Any:
    if draws is None:
        fill = tables().impute if _is_table(stages, x) else sampling.fill
        return fill(stages, x, steps, runs, seed, probabilities)
    if probabilities:
        raise ValueError("A draw has no probabilities. Pass `draws` or `probabilities`, not both.")
    stages.bottom.require_built()
    draws = arguments.integer("draws", draws)
    limits.require("draws", draws, np.size(x), "Lower `draws`.")
    seeds = sampling.generator(stages, seed).integers(2**32, size=draws).tolist()
    return [sample(stages, None, steps, each, None, x, None) for each in seeds]


def sample(
    stages: Stages,
    count: int | None,
    steps: int,
    seed: int | None,
    start: Any,
    clamp: Any,
    given: Any,
) -> Any:
    if _is_table(stages, start):
        return tables().sample(stages, count, steps, seed, start, clamp, given)
    if given is not None:
        raise ValueError(
            '`given` names the columns of a table. Make the model with visible="table", or pass '
            "`clamp`, with NaN for each value to draw."
        )
    return sampling.sample(stages, count, steps, seed, start, clamp)


def log_likelihood(stages: Stages, x: Any, method: str, weights: Any, **options: Any) -> Estimate:
    score = tables().log_likelihood if _is_table(stages, x) else scoring.log_likelihood
    found: Estimate = score(stages, x, method, weights, **options)
    return found


def _is_table(stages: Stages, x: Any) -> bool:
    return stages.bottom.settings.has_table and not isinstance(x, Encoded)

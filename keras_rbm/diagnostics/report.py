"""A model's samples, chains and hidden units, against held-out data."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_rbm._utils import arguments, warnings
from keras_rbm.diagnostics import figure
from keras_rbm.diagnostics.comparison import Array, Comparison, Space, compare
from keras_rbm.layers.stages import Stages
from keras_rbm.models.base import BoltzmannModel

_MOST_SAMPLES = 2000
_CHAINS = 500
# Four standard errors of a correlation over that many chains.
_UNMIXED = 0.2
_DEAD_SPREAD = 0.01
_DUPLICATE_CORRELATION = 0.99


@dataclasses.dataclass(frozen=True)
class Report(Comparison):
    """A `Comparison` of a model's samples with data, and what its chains and units do.

    Attributes:
        samples: The draws that were compared.
        dead_units: The outputs of `predict` whose standard deviation over the data is below 0.01.
        duplicate_units: Pairs of other outputs whose correlation is beyond ±0.99.
        autocorrelation: By the number of Gibbs sweeps from a sample, the correlation between a
            chain's place and its start, on the slower of the two principal components.
    """

    samples: NDArray[Any] = dataclasses.field(repr=False)
    dead_units: list[int]
    duplicate_units: list[tuple[int, int]]
    autocorrelation: dict[int, float]

    def plot(self) -> Any:
        """A matplotlib `Figure` of it all. Call its `savefig`."""
        return figure.of(self)


def diagnose(
    model: BoltzmannModel, x: Any, *, steps: int = 1000, seed: int | None = None
) -> Report:
    """Draws as many samples as `x` has rows, up to 2000, and checks the model against `x`.

    It warns if Gibbs chains remember their start after `steps` sweeps, unless the model's sampler
    is one that tempers.

    Args:
        model: A trained RBM, DBN or DBM.
        x: Held-out rows, in any form that `fit` takes.
        steps: As for `sample`; so is `seed`.
    """
    stages = Stages(model.stages)
    steps, data = arguments.integer("steps", steps), stages.adapter(x).whole().x
    units = stages.bottom.settings.types[0]
    space = Space(units, data)
    rng = np.random.default_rng(np.asarray(stages.bottom.call_key(seed)))
    drawn = model.sample(min(len(data), _MOST_SAMPLES), steps=steps, seed=_seed(rng))
    samples = drawn.reshape(len(drawn), -1)
    comparison = compare(samples, data, units)

    curve = _autocorrelation(model, space, samples[:_CHAINS], steps, rng)
    least = _UNMIXED * np.sqrt(_CHAINS / len(samples[:_CHAINS]))
    if curve[steps] > least and not stages.top.settings.sampler.tempers:
        warnings.warn(
            f"The chains have not mixed: after {steps} sweeps their correlation with their start "
            f"is {curve[steps]:.2f}, so the samples may give the clusters the wrong weights. Raise "
            '`steps`, or train with sampler="trajectory".'
        )
    dead, duplicates = _idle_units(model.predict(data))
    return Report(
        **vars(comparison),
        samples=drawn,
        dead_units=dead,
        duplicate_units=duplicates,
        autocorrelation=curve,
    )


def _autocorrelation(
    model: BoltzmannModel, space: Space, x: NDArray[Any], steps: int, rng: np.random.Generator
) -> dict[int, float]:
    def places() -> Array:
        found = space.centered(x) @ space.axes
        spread = found.std(axis=0)
        scores: Array = (found - found.mean(axis=0)) / np.where(spread > 0, spread, 1)
        return scores

    curve, start = {0: 1.0}, places()
    for lag in np.unique(np.geomspace(1, steps, 10).round().astype(int)).tolist():
        x = model.sample(start=x, steps=lag - max(curve), seed=_seed(rng))
        curve[lag] = float(np.mean(start * places(), axis=0).max())
    return curve


def _idle_units(outputs: NDArray[Any]) -> tuple[list[int], list[tuple[int, int]]]:
    spread = outputs.std(axis=0)
    alive = np.flatnonzero(spread >= _DEAD_SPREAD)
    scores = (outputs - outputs.mean(axis=0))[:, alive] / spread[alive]
    alike = np.triu(abs(scores.T @ scores) > _DUPLICATE_CORRELATION * len(outputs), 1)
    pairs = [(int(first), int(second)) for first, second in alive[np.argwhere(alike)]]
    return np.flatnonzero(spread < _DEAD_SPREAD).tolist(), pairs


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**32))

"""A model's samples, chains and hidden units, against held-out data."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_rbm import backend
from keras_rbm._utils import arguments, warnings
from keras_rbm.data import reservoir
from keras_rbm.diagnostics import figure
from keras_rbm.diagnostics.comparison import Array, Comparison, Space, compare, thinned
from keras_rbm.health import check, statistics
from keras_rbm.layers.stages import Stages
from keras_rbm.models.base import BoltzmannModel
from keras_rbm.models.sampling import seed_from
from keras_rbm.units.table import Encoded

_MOST_SAMPLES = 2000
_CHAINS = 500
# With fewer rows or samples, chance would look like a fault.
_MANY = 50
# Four standard errors of a correlation over that many chains.
_UNMIXED = 0.2
_DUPLICATE_CORRELATION = 0.99


@dataclasses.dataclass(frozen=True)
class Report(Comparison):
    """A `Comparison` of a model's samples with data, and what its chains and units do.

    Attributes:
        samples: The draws that were compared.
        dead_units: The outputs of `predict` whose standard deviation over the data is below 0.01.
            In a `ClassRBM` the hidden means stand in for those outputs.
        duplicate_units: Pairs of other outputs whose correlation is beyond ±0.99.
        autocorrelation: By the number of Gibbs sweeps from a sample, the correlation between a
            chain's place and its start, on the slower of the two principal components. It is NaN
            if all the chains are in one place.
        problems: The warnings that were given. A sound model has none.
    """

    samples: Any = dataclasses.field(repr=False)
    dead_units: list[int]
    duplicate_units: list[tuple[int, int]]
    autocorrelation: dict[int, float]
    problems: list[str] = dataclasses.field(default_factory=list)

    def plot(self) -> Any:
        """A matplotlib `Figure` of it all. Call its `savefig`."""
        return figure.of(self)


def diagnose(
    model: BoltzmannModel,
    x: Any,
    *,
    steps: int = 1000,
    seed: int | None = None,
    sample_weight: Any = None,
) -> Report:
    """Draws as many samples as `x` has rows, up to 2000, and checks the model against `x`.

    It gives a `FitWarning` for each of the report's `problems`. Those come from a longer run of
    the health check that ends a `fit`, which needs 50 rows, and from the report's own figures.

    Args:
        model: A trained RBM, DBN or DBM.
        x: Held-out rows, in any form that `fit` takes.
        steps: As for `sample`; so is `seed`.
        sample_weight: How much each row of an array counts.
    """
    stages, steps = Stages(model.stages), arguments.integer("steps", steps)
    rows = stages.adapter(x, None, sample_weight, weighted=sample_weight is not None).whole()
    data, units, key = rows.x, stages.bottom.settings.types[0], stages.bottom.call_key(seed)
    space, rng = Space(units, data, rows.weights), np.random.default_rng(np.asarray(key))
    drawn = model.sample(min(len(data), _MOST_SAMPLES), steps=steps, seed=seed_from(rng))
    samples = _levels(stages, drawn).reshape(len(drawn), -1)
    comparison = compare(
        samples.view(Encoded), data.view(Encoded), units, sample_weight=rows.weights
    )
    curve = _autocorrelation(model, space, samples[:_CHAINS], steps, rng)

    problems = []
    if reservoir.effective_rows(rows) >= _MANY:
        held_out = reservoir.drawn([rows], check.ROWS, seed_from(rng))
        layers, sweeps = range(len(stages.stores)), max(steps, check.SWEEPS)
        problems = check.problems(stages, layers, key, held_out=held_out, sweeps=sweeps)
    if len(samples) >= _MANY and not np.ptp(samples, axis=0).any() and comparison.mean_error:
        problems.append(
            "A collapse: all the samples are one row, so their correlations are NaN. Train a new "
            "model with `sampler` left out, or at a lower rate."
        )
    # Jumps and swaps carry chains where plain Gibbs sweeps do not.
    top, least = stages.top, _UNMIXED * np.sqrt(_CHAINS / len(samples[:_CHAINS]))
    jumped = top.settings.sampler.jumps and backend.to_numpy(top.step)
    if curve[steps] > least and not (top.settings.sampler.tempers or jumped):
        problems.append(
            f"The chains have not mixed: after {steps} sweeps their correlation with their start "
            f"is {curve[steps]:.2f}, so training may have given the clusters the wrong weights. "
            'Train with `sampler` left out, or with sampler="trajectory".'
        )
    for problem in problems:
        warnings.warn(problem, warnings.FitWarning)
    dead, duplicates = _idle_units(_outputs(model, stages, thinned(data, rows.weights)))
    return Report(
        **vars(comparison),
        samples=drawn,
        dead_units=dead,
        duplicate_units=duplicates,
        autocorrelation=curve,
        problems=problems,
    )


def _levels(stages: Stages, drawn: Any) -> Any:
    return stages.adapter(drawn).whole().x if stages.bottom.settings.has_table else drawn


def _autocorrelation(
    model: BoltzmannModel, space: Space, x: NDArray[Any], steps: int, rng: np.random.Generator
) -> dict[int, float]:
    def places() -> Array:
        found = space.centered(x) @ space.axes
        spread = found.std(axis=0)
        scores: Array = (found - found.mean(axis=0)) / np.where(spread > 0, spread, np.nan)
        return scores

    curve, start = {0: 1.0}, places()
    for lag in np.unique(np.geomspace(1, steps, 10).round().astype(int)).tolist():
        x = model.sample(start=x.view(Encoded), steps=lag - max(curve), seed=seed_from(rng))
        curve[lag] = float(np.fmax.reduce(np.mean(start * places(), axis=0)))
    return curve


def _outputs(model: BoltzmannModel, stages: Stages, x: NDArray[Any]) -> NDArray[Any]:
    if not stages.top.settings.classes:
        return model.predict(x.view(Encoded))
    return stages.map(
        lambda whole, rows: whole[0].infer(rows).means[0], stages.adapter(x.view(Encoded)).batches()
    )


def _idle_units(outputs: NDArray[Any]) -> tuple[list[int], list[tuple[int, int]]]:
    spread = outputs.std(axis=0)
    alive = np.flatnonzero(~statistics.dead(outputs))
    scores = (outputs - outputs.mean(axis=0))[:, alive] / spread[alive]
    alike = np.triu(abs(scores.T @ scores) > _DUPLICATE_CORRELATION * len(outputs), 1)
    pairs = [(int(first), int(second)) for first, second in alive[np.argwhere(alike)]]
    return np.flatnonzero(statistics.dead(outputs)).tolist(), pairs

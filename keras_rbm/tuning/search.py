"""A search for an RBM's settings within a budget of time."""

import collections
import math
import time
from collections.abc import Collection
from typing import Any, NamedTuple

from keras_rbm import random
from keras_rbm._utils import arguments, warnings
from keras_rbm.data import reservoir
from keras_rbm.data.arrays import BATCH_SIZE
from keras_rbm.data.batch import Batch
from keras_rbm.health import check
from keras_rbm.layers.stages import Stages
from keras_rbm.likelihood.estimate import Estimate
from keras_rbm.models.rbm import RBM
from keras_rbm.samplers import ParallelTempering
from keras_rbm.tuning import rows, space
from keras_rbm.tuning.space import Point
from keras_rbm.tuning.trials import Trials

_FIRST = Point(units=64, l1=0.0, l2=0.0, updates=1000, learning_rate=0.01, sampler="pcd+jumps")
# The fields of a point that an argument of the constructor fixes.
_FIXES = {"units": ["units"], "kernel_regularizer": ["l1", "l2"], "sampler": ["sampler"]}


class Result(NamedTuple):
    score: Estimate
    training_seconds: float
    scoring_seconds: float

    @property
    def merit(self) -> float:
        """AIS flatters the models on which it fails, so its error counts against them."""
        return self.score.value - 2 * self.score.stderr


def tune(
    x: Any,
    validation_data: Any = None,
    seconds: float = 300,
    *,
    sample_weight: Any = None,
    verbose: int = 1,
    **fixed: Any,
) -> RBM:
    """Searches for the RBM with the best held-out likelihood, and returns it, fitted.

    It varies the number of units, an L1 and an L2 penalty, the number of updates, the rate and the
    sampler. The model's `trials` has a dictionary for each trial, in order, of which `pandas`
    makes a table. The chosen model ends with the health check of a `fit`.

    Args:
        x: Training rows, in any form that `fit` takes. A stream is read into memory.
        validation_data: Rows to score by, or `(x, None, weights)`. Without them, a random fifth
            of `x` is held out, up to 5000 rows, and the model is not trained on those.
        seconds: The time that it may take. The first trial runs in any case.
        sample_weight: As for `fit`.
        verbose: Whether to print a line for each trial.
        **fixed: Arguments of `RBM`, which every trial gets. `units`, `sampler` and
            `kernel_regularizer` are then not varied.

    Examples:
        >>> rbm = tune(x, x_valid, seconds=60, visible="categorical")
        >>> pandas.DataFrame(rbm.trials)
    """
    start, seconds = time.monotonic(), arguments.positive("seconds", seconds)
    if isinstance(validation_data, int | float):
        raise ValueError(f"`validation_data` takes rows. Pass `seconds={validation_data}`.")
    size: dict[str, Any] = {"units": _FIRST.units}
    store = RBM(**size | fixed).layer.store
    training, held_out, schema = rows.read(store, x, validation_data, sample_weight)
    fixed = fixed | {"visible": schema.units}
    # This model refuses what has no likelihood, and warns of doubtful data once for all trials.
    sample = RBM(**size | fixed)
    sample.compile()
    sample.fit(training.x, sample_weight=training.weights, epochs=0, verbose=0)
    Stages(sample.stages).require_likelihood()

    tempers = isinstance(sample.layer.store.settings.sampler, ParallelTempering)
    first = _FIRST._replace(
        units=fixed.get("units", _FIRST.units),
        sampler="given" if "sampler" in fixed else "pt+jumps" if tempers else "pcd+jumps",
        learning_rate=float(f"{float(sample.optimizer.learning_rate):.3g}"),
    )
    held = [field for name, fields in _FIXES.items() if name in fixed for field in fields]
    if sample.layer.store.settings.sampler.needs_steady_odds:  # Its optimiser has another scale.
        held.append("learning_rate")
    search = _Search(Trials(training, held_out, fixed), held, start, seconds)
    model = search.run(first, len(training.x), verbose)
    model.layer.store.column_names = schema.names
    if len(model.trials) == 1:
        warnings.warn(
            f"There was time for only one trial, so nothing was tuned. Raise `seconds` above "
            f"{seconds:g}.",
            warnings.FitWarning,
        )
    for problem in _problems(model, training, held_out):
        warnings.warn(problem, warnings.FitWarning)
    return model


def _problems(model: RBM, training: Batch, held_out: Batch) -> list[str]:
    """The health check. It only estimates what a penalty would do, which a trial may have shown."""
    (chosen,) = (trial for trial in model.trials if trial["chosen"])
    tried = any(trial[name] > chosen[name] for trial in model.trials for name in ("l1", "l2"))
    return check.problems(
        Stages(model.stages),
        [0],
        random.key(0),
        training=reservoir.drawn([training], check.ROWS, 0),
        held_out=None if tried else reservoir.drawn([held_out], check.ROWS, 0),
        rows=reservoir.effective_rows(training),
        judges_weights=not tried,
    )


class _Search:
    def __init__(
        self, trials: Trials, fixed: Collection[str], start: float, seconds: float
    ) -> None:
        self._trials, self._fixed, self._start, self._seconds = trials, fixed, start, seconds
        self._results: dict[Point, Result] = {}
        #: What each kind of move gained when it was last made.
        self._gains: dict[tuple[int, ...], float] = collections.defaultdict(float)

    def run(self, first: Point, size: int, verbose: int) -> RBM:
        """The best model, with its `trials`."""
        # A short run measures the speed, so that the first trial takes a tenth of the time at most.
        _, spent = self._trials.trained(first._replace(updates=_FIRST.updates // 30))
        updates = round(first.updates * min(max(self._seconds / (300 * spent), 1 / 30), 1))
        best, table = None, []
        step: tuple[Point, Point] | None = (first._replace(updates=updates),) * 2
        while step:
            parent, point = step
            model, spent = self._trials.trained(point)
            trained = time.monotonic()
            score = self._trials.score(model, point.annealing_steps)
            self._results[point] = Result(score, spent, time.monotonic() - trained)
            if leads := model is not None and point == self._ranked()[0]:
                best = model
                # What a move gained elsewhere says less here.
                self._gains.update({way: gain / 2 for way, gain in self._gains.items()})
            if math.isfinite(gain := self._results[point].merit - self._results[parent].merit):
                self._gains[space.way(parent, point)] = gain
            table.append(self._row(point, size))
            if verbose:
                print(self._line(point, leads), flush=True)
            step = self._next()
        if best is None:
            raise FloatingPointError(
                "Every trial diverged. Check the data's scale, or allow more `seconds`."
            )
        for row, point in zip(table, self._results, strict=True):
            row["chosen"] = point == self._ranked()[0]
        object.__setattr__(best, "trials", table)  # Keras would wrap the list and its dictionaries.
        return best

    def _ranked(self) -> list[Point]:
        return sorted(self._results, key=lambda point: -self._results[point].merit)

    def _next(self) -> tuple[Point, Point] | None:
        """The best point that has a new neighbour which there is time for, and that neighbour.

        Moves that have gained come first, and those that have lost come last. Early trials have to
        be short, so that the long ones start from good settings.
        """
        used = (time.monotonic() - self._start) / self._seconds
        for most in (max(0.02, used**2 / 2), 1.0):
            for point in self._ranked():
                new = [p for p in space.neighbours(point, self._fixed) if p not in self._results]
                for each in sorted(new, key=lambda p: -self._gains[space.way(point, p)]):
                    training, whole = self._cost(point, each)
                    if training <= most * self._seconds and whole <= (0.98 - used) * self._seconds:
                        return point, each
        return None

    def _cost(self, known: Point, point: Point) -> tuple[float, float]:
        """The seconds that a neighbour is expected to train for, and to take in all."""
        result = self._results[known]
        training = result.training_seconds * point.work / known.work
        more = point.units * point.annealing_steps / (known.units * known.annealing_steps)
        scoring = result.scoring_seconds * max(more, 1)
        compiling = 0 if self._trials.is_ready(point) else 2 * self._trials.overhead
        return training, training + scoring + compiling

    def _row(self, point: Point, size: int) -> dict[str, Any]:
        result = self._results[point]
        return point._asdict() | {
            "epochs": point.updates / math.ceil(size / BATCH_SIZE),
            "val_log_likelihood": result.score.value,
            "stderr": result.score.stderr,
            "seconds": result.training_seconds + result.scoring_seconds,
        }

    def _line(self, point: Point, leads: bool) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in point._asdict().items())
        return (
            f"{time.monotonic() - self._start:.0f} of {self._seconds:g} s - {settings} - "
            f"val_log_likelihood: {self._results[point].score}" + " - best so far" * leads
        )

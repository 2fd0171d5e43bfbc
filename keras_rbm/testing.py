"""A check of a unit type's formulas, to call from your own tests."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from keras_rbm import backend, random
from keras_rbm.units import Mixed, SpikeSlab, Units
from keras_rbm.units.names import units_from

__all__ = ["check_units"]

Array = NDArray[np.float64]
# Two units, so that draws that wrongly depend on each other show.
_COUNT = 2
_FIELDS = (-2.0, 0.3, 1.5)
_DRAWS = 40_000
# Five standard errors of a correlation, and Kolmogorov's distance at a chance of 10⁻⁶.
_MOST_CORRELATION, _MOST_DISTANCE = 5 / math.sqrt(_DRAWS), 2.7 / math.sqrt(_DRAWS)
_MOST_NODES = 1_000_000


def check_units(units: Units | str) -> None:
    """Raises an `AssertionError` unless the formulas of a unit type agree with one another.

    The reference is the law that `potential` and `signal` define, summed over the `states` or
    integrated over the `support`. At several fields, and with random biases and weights, it is
    compared with `cumulant`, its gradient, `mean`, `expected`, `field_for`, `tail` and the draws of
    `sample`. The error names every member that does not fit.

    Args:
        units: An instance of the type, as you would pass it to a model.
    """
    try:
        units = units_from("units", units)
    except ValueError as error:
        raise AssertionError(str(error)) from error
    try:
        tuple(units.states), float(units.tail)
    except (KeyError, TypeError) as error:
        raise AssertionError(
            "`states` must be a tuple, empty for real values, and `tail` a number. Neither may "
            "depend on the weights."
        ) from error
    if isinstance(units, Mixed):
        for part in units.kinds:
            check_units(part)
        return
    problems: dict[str, str] = {}
    for bound, visible in _bound(units.sized_for(np.array([2]))):
        for field in _FIELDS:
            for member, problem in _problems(bound, field, visible):
                problems.setdefault(member, f"- `{member}` {problem} at the field {field:g}.")
    if problems:
        lines = f"{units!r} does not fit the law of its `potential`:", *problems.values()
        raise AssertionError("\n".join(lines))


def _bound(units: Units) -> Iterator[tuple[Units, bool]]:
    """The units with random parameters, as a visible and as a hidden layer where they can be."""
    rng = np.random.default_rng(0)
    for visible, sign in ((True, 1), (False, -1)):
        try:
            units.check_place(visible)
        except ValueError:
            continue
        weights = {"bias": (np.zeros(units.width(_COUNT)), True)}
        weights |= units.checked_weights(_COUNT, visible)
        values = {
            name: _tensor(start + trained * sign * rng.uniform(0.1, 0.5, np.shape(start)))
            for name, (start, trained) in weights.items()
        }
        yield units.bind(**values), visible


def _problems(units: Units, level: float, visible: bool) -> Iterator[tuple[str, str]]:
    """The members that do not fit, judged on the first unit."""
    size = units.signals_per_unit
    field = _tensor(level * np.linspace(1, 0.5, _COUNT * size)[None])
    fields = ops.repeat(field, _DRAWS, axis=0)
    both, again, other = (_array(units.sample(fields, random.key(seed))) for seed in (0, 0, 1))
    draws, (low, high) = both[:, :size], units.support
    if not np.array_equal(both, again) or (np.array_equal(both, other) and both.std(axis=0).any()):
        yield "sample", "does not take its random numbers from its key"
    if not units.states and 1 < len(np.unique(draws)) < 100 and (draws == np.rint(draws)).all():
        yield "states", "is empty, but `sample` draws whole numbers"
        return
    if units.states and not np.isin(draws, units.states).all():
        stray = np.setdiff1d(draws, units.states)[0]
        yield "states", f"lacks {stray:g}, which `sample` draws"
    if not ((draws >= low) & (draws <= high)).all():
        yield "support", f"does not hold {draws.min():g} to {draws.max():g}, which `sample` draws"
        return

    x, log_volumes = _nodes(units, field, draws)
    log_weights = _log_weights(units, x, field) + log_volumes
    law, signal = softmax(log_weights), _first(units.signal(_doubled(x)))
    _, (slope,) = backend.differentiate(lambda given: ops.sum(units.cumulant(given[0])), [field])
    shifted = units.shifted(field[0])
    # Each pair is what the member gives, and what it should.
    pairs = {
        "cumulant": (_first(units.cumulant(field)).sum(), logsumexp(log_weights)),
        "mean": (_first(units.mean(field))[0], law @ signal),
        "expected": (_first(units.expected(field))[0], law @ x),
        "bias": (softmax(_log_weights(shifted, x, 0 * field) + log_volumes) @ signal, law @ signal),
        "features": (_first(units.features(field))[0], _mean_features(units, field)),
    }
    if _close(*pairs["cumulant"]):
        pairs["cumulant's gradient"] = _first(slope)[0], law @ signal
    mean = units.mean(field)
    if (inverse := units.field_for(mean)) is not None:
        pairs["field_for"] = _first(units.mean(inverse))[0], _first(mean)[0]
    for member, (found, wanted) in pairs.items():
        if not _close(found, wanted, 0.03 if member == "features" else 1e-3):
            yield member, f"gives {np.round(found, 4)} for {np.round(wanted, 4)}"

    if (distance := _distance(draws, x, law)) > _MOST_DISTANCE:
        yield "sample", f"is {distance:.3f} from the distribution function"
    scores = (both - both.mean(axis=0)) / (both.std(axis=0) + 1e-30)
    if abs(np.mean(scores[:, 0] * scores[:, size])) > _MOST_CORRELATION:
        yield "sample", "draws units that depend on each other"
    if not math.isfinite(high - low) and units.has_known_tail(visible):
        far = (units.mean(field + 21 * level) - units.mean(field + 20 * level)) / level
        if not (variance := _array(far).max()) <= 1.05 * units.tail**2:
            yield "tail", f"is {units.tail:g}, but far out the signal's variance is {variance:.3g}"


def _nodes(units: Units, field: backend.Tensor, draws: Array) -> tuple[Array, Array | float]:
    """States of one unit, and the log of the volume that each stands for."""
    if alphabets := units.encoding.alphabets(units.signals_per_unit):
        return alphabets[0].states.astype("float64"), 0.0
    size = units.signals_per_unit
    points = min(20_000, int(_MOST_NODES ** (1 / size)))
    middle, reach = draws.mean(), np.ptp(draws) + 1e-3
    for doublings in range(10):  # Until the density has died away on both sides.
        low, high = np.clip(middle + reach * 2**doublings * np.array([-1, 1]), *units.support)
        line = low + (np.arange(points) + 0.5) * (high - low) / points
        x = np.stack(np.meshgrid(*[line] * size), axis=-1).reshape(-1, size)
        heights = _log_weights(units, x, field)
        ends = zip(heights[[0, -1]], (low, high), strict=True)
        if all(height < heights.max() - 12 or end in units.support for height, end in ends):
            break
    log_volumes = np.full(len(x), size * np.log((high - low) / points))
    if isinstance(units, SpikeSlab):  # A spike that is off is an atom.
        return np.vstack([x, 0 * x[:1]]), np.append(log_volumes, 0)
    return x, log_volumes


def _log_weights(units: Units, x: Array, field: backend.Tensor) -> Array:
    both = _doubled(x)
    coupled = _first(units.signal(both) * field).sum(axis=1)
    return np.asarray(coupled - _first(units.potential(both)).sum(axis=1))


def _mean_features(units: Units, field: backend.Tensor) -> Array:
    drawn = units.sample_features(ops.repeat(field, _DRAWS, axis=0), random.key(1))
    return np.asarray(_first(drawn).mean(axis=0))


def _distance(draws: Array, x: Array, law: Array) -> float:
    """The largest difference between the distribution functions, of any signal."""
    distances = []
    for drawn, values in zip(draws.T, x.T, strict=True):
        levels, places = np.unique(values, return_inverse=True)
        between = [(a + b) / 2 for a, b in itertools.pairwise(levels)]
        below = np.searchsorted(np.sort(drawn), between) / len(drawn)
        masses = np.bincount(places, law)
        # On a coarse grid an atom cuts a cell, whose mass may then lie on either side.
        slack = np.minimum(masses[:-1], masses[1:]) if len(levels) < len(x) > _DRAWS else 0
        distances.append(np.max(abs(below - np.cumsum(masses)[:-1]) - slack))
    return float(max(distances))


def _close(found: Any, wanted: Any, tolerance: float = 1e-3) -> bool:
    return bool(np.allclose(found, wanted, rtol=tolerance, atol=tolerance))


def _doubled(x: Array) -> backend.Tensor:
    """Both units in the states of one."""
    return _tensor(np.tile(x, (1, _COUNT)))


def _first(values: backend.Tensor) -> Array:
    """The first unit's columns."""
    return np.split(_array(values), _COUNT, axis=1)[0]


def _tensor(values: Array) -> backend.Tensor:
    return ops.convert_to_tensor(values.astype("float32"))


def _array(values: backend.Tensor) -> Array:
    return backend.to_numpy(values).astype("float64")

"""Weights and logs as points and lines."""

import os
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from keras_rbm import backend
from keras_rbm._utils import arguments
from keras_rbm.layers.stages import Stages
from keras_rbm.plots.axes import or_new

_MOST_POINTS = 5_000
# The better measures of a model come first.
_METRICS = ("log_likelihood", "pseudo_likelihood", "reconstruction_error", "loss")


def weight_uncertainty(model: keras.Model, *, ax: Axes | None = None) -> Axes:
    """Each weight's standard deviation σ against its mean μ, for up to 5,000 weights of a layer.

    The legend gives the fraction of a layer's weights whose sign is clear, with |μ| > 2σ.
    """
    distributions = Stages(model.stages).posteriors()
    ax = or_new(ax)
    for number, normal in enumerate(distributions, 1):
        mean, spread = (backend.to_numpy(v).ravel() for v in (normal.mean(), normal.stddev()))
        shown = np.random.default_rng(0).permutation(mean.size)[:_MOST_POINTS]
        label = f"Layer {number}: {np.mean(abs(mean) > 2 * spread):.0%} have |μ| > 2σ"
        ax.scatter(mean[shown], spread[shown], s=6, alpha=0.5, linewidths=0, label=label)
    ax.set(title="Weight uncertainty", xlabel="Mean μ", ylabel="Standard deviation σ")
    ax.set_ylim(0, ax.dataLim.ymax * 1.1)
    ax.legend(markerscale=3)
    return ax


def learning_curves(history: Any, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """A logged value by epoch, in training and in validation, with any standard error.

    Args:
        history: What `fit` returned, its dictionary, the path of `CSVLogger`'s file, or a
            DataFrame. A DBN's layers follow one another in it, each on its own input.
        metric: The name of a log. By default it is the first that was logged of "log_likelihood",
            "pseudo_likelihood", "reconstruction_error" and "loss".
        ax: The axes to draw on.
    """
    logs = _logs(history)
    logged = sorted({name.removeprefix("val_") for name in logs} - {"epoch"})
    metric = metric or next((name for name in _METRICS if name in logged), "loss")
    metric = metric.removeprefix("val_")
    arguments.choice("metric", metric, tuple(logged))
    ax = or_new(ax)
    curves = {"Training": metric, "Validation": f"val_{metric}"}
    for label, name in ((label, name) for label, name in curves.items() if name in logs):
        values = np.asarray(logs[name], "float64")
        epochs = np.asarray(logs.get("epoch", range(len(values)))) + 1
        if len(epochs) != len(values):
            raise ValueError(
                f"{name!r} has {len(values)} values for {len(epochs)} epochs, as with "
                "`validation_freq`. Draw the file of a `CSVLogger`, which marks the others."
            )
        known = np.isfinite(values)
        epochs, values = epochs[known], values[known]
        (line,) = ax.plot(epochs, values, ".-" if len(values) < 40 else "-", label=label)
        if f"{name}_stderr" in logs:
            error = np.asarray(logs[f"{name}_stderr"], "float64")[known]
            ax.fill_between(epochs, values - error, values + error, fc=line.get_color(), alpha=0.2)
    ax.set(xlabel="Epoch", ylabel=metric.replace("_", " ").capitalize())
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend()
    return ax


def _logs(history: Any) -> Mapping[str, Any]:
    if isinstance(history, keras.callbacks.History):
        return {**history.history, "epoch": history.epoch}
    if isinstance(history, str | os.PathLike):
        table = np.genfromtxt(os.fspath(history), delimiter=",", names=True, ndmin=1)
        return {name: table[name] for name in table.dtype.names or ()}
    if not hasattr(history, "keys"):
        raise ValueError(
            "`history` must be what `fit` returned, a dictionary, a DataFrame or the path of a "
            f"CSV file; received a {type(history).__name__}."
        )
    return dict(history)

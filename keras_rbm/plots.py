"""Pictures of a model. Each function draws on the axes `ax`, or on a new figure, and returns them.

Rows that are images, grey or colour, are drawn as tiles. Flat rows are drawn as the lines of a
matrix, unless `shape` says what image they hold. This module needs matplotlib.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.ticker import MaxNLocator

from keras_rbm import arguments, backend, pictures
from keras_rbm.data import checks

__all__ = ["filters", "learning_curves", "reconstructions", "samples", "weight_uncertainty"]

_MOST_POINTS = 5_000
# Gaps and the lines between tiles get a colour that no value has.
_SIGNED = matplotlib.colormaps["RdBu_r"].with_extremes(bad="dimgrey")
_GREY = matplotlib.colormaps["gray"].with_extremes(bad="lightsteelblue")
# The better measures of a model come first.
_METRICS = ("log_likelihood", "pseudo_likelihood", "reconstruction_error", "loss")


def filters(
    model: keras.Layer,
    count: int = 64,
    *,
    shape: Sequence[int] | None = None,
    columns: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The weights of the first hidden units: red is positive, and each unit has its own scale.

    For categorical data a tile has the categories down its side and the positions along it.

    Args:
        model: A model, a layer from `kr.layers`, or a network with one. The lowest is drawn.
        count: Number of filters, at most.
        shape: The image that a row holds, such as (28, 28). By default it is the rows' own shape.
        columns: Tiles side by side. By default the picture is about square.
        ax: The axes to draw on.
    """
    picture = pictures.of_filters(model, count, shape, columns)
    return _show(picture, _SIGNED, "Filters", "Hidden unit", ax)


def samples(
    model: Any,
    count: int = 64,
    *,
    steps: int = 1000,
    seed: int | None = None,
    shape: Sequence[int] | None = None,
    columns: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draws `model.sample(count, steps=steps, seed=seed)`. The other arguments are as in `filters`.

    In place of a model, pass an array to draw its first `count` rows.
    """
    if isinstance(model, keras.Model):
        model = model.sample(count, steps=steps, seed=seed)
    rows = checks.dense(checks.as_array(model)[: arguments.integer("count", count)])
    return _show(pictures.of_rows(rows, shape, columns), _GREY, "Samples", "Sample", ax)


def reconstructions(
    model: keras.Model,
    x: Any,
    count: int = 10,
    *,
    shape: Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The first `count` rows of the array `x`, above `model.reconstruct` of them. Gaps are blue.

    `shape` and `ax` are as in `filters`.
    """
    rows = checks.dense(checks.as_array(x)[: arguments.integer("count", count)])
    both = np.concatenate([rows, model.reconstruct(rows)])
    picture = pictures.of_rows(both, shape, len(rows))
    ax = _show(picture, _GREY, "Reconstructions", "", ax)
    height = len(picture.pixels)
    ax.set_yticks([height / 4 - 0.5, height * 3 / 4 - 0.5], ["Data", "Model"])
    ax.tick_params(left=False)
    if not picture.tiled:
        ax.axhline(height / 2 - 0.5, color="tab:orange")
    return ax


def weight_uncertainty(model: keras.Model, *, ax: Axes | None = None) -> Axes:
    """Each weight's standard deviation σ against its mean μ, for up to 5,000 weights of a layer.

    The legend gives the share of all of a layer's weights whose sign is clear, with |μ| > 2σ.
    """
    distributions = model._distributions()
    ax = _axes(ax)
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
    ax = _axes(ax)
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


def _show(
    picture: pictures.Picture, cmap: Colormap, title: str, line: str, ax: Axes | None
) -> Axes:
    ax = _axes(ax)
    ax.imshow(
        picture.shades() if picture.pixels.ndim == 3 else picture.pixels,
        cmap=cmap,
        vmin=picture.low,
        vmax=picture.high,
        interpolation="nearest",
        aspect="equal" if picture.tiled else "auto",
    )
    if picture.tiled:
        ax.set(title=title, xticks=[], yticks=[], frame_on=False)
    else:
        ax.set(title=title, xlabel="Column", ylabel=line)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True))
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # It chooses a window system, which axes of your own do not need.

    return pyplot.subplots(layout="constrained")[1]

"""Filters and rows as pictures."""

from collections.abc import Sequence
from typing import Any

import keras
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.ticker import MaxNLocator

from keras_rbm._utils import arguments
from keras_rbm.data import checks
from keras_rbm.data.columns import names
from keras_rbm.diagnostics import pictures
from keras_rbm.plots.axes import or_new

# Missing values and the lines between tiles get a colour that no value has.
_SIGNED = matplotlib.colormaps["RdBu_r"].with_extremes(bad="dimgrey")
_GREY = matplotlib.colormaps["gray"].with_extremes(bad="lightsteelblue")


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
    """The first `count` rows of the array `x`, above `model.reconstruct` of them.

    Missing values are blue. `shape` and `ax` are as in `filters`.
    """
    rows = checks.dense(checks.as_array(x)[: arguments.integer("count", count)])
    both = np.concatenate([rows, model.reconstruct(x[:count] if names(x) else rows)])
    picture = pictures.of_rows(both, shape, len(rows))
    ax = _show(picture, _GREY, "Reconstructions", "", ax)
    height = len(picture.pixels)
    ax.set_yticks([height / 4 - 0.5, height * 3 / 4 - 0.5], ["Data", "Model"])
    ax.tick_params(left=False)
    if not picture.tiled:
        ax.axhline(height / 2 - 0.5, color="tab:orange")
    return ax


def _show(
    picture: pictures.Picture, cmap: Colormap, title: str, line: str, ax: Axes | None
) -> Axes:
    ax = or_new(ax)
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

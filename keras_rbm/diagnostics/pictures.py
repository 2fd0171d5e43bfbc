"""Rows and filters laid out as one array of pixels, for plots and for TensorBoard."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_rbm import backend
from keras_rbm._utils import arguments
from keras_rbm.layers.base import BoltzmannLayer


class Picture(NamedTuple):
    """Pixels of shape (height, width) or (height, width, 3). NaN is a gutter or missing."""

    pixels: NDArray[Any]
    low: float
    high: float
    tiled: bool  # Otherwise each row of the data is a line of pixels.

    def shades(self) -> NDArray[Any]:
        """The pixels from 0 to 1, with NaN as mid-grey."""
        scaled = (self.pixels - self.low) / (self.high - self.low)
        return np.where(np.isnan(scaled), 0.5, scaled)


def of_rows(rows: NDArray[Any], shape: Sequence[int] | None, columns: int | None) -> Picture:
    """Rows that are images become tiles, all on one scale."""
    rows = np.asarray(rows, "float64")
    low, high = np.nanmin(rows), np.nanmax(rows)
    if low >= 0 and high <= 1:
        low, high = 0, 1
    tile = _tile(rows.shape[1:], shape)
    return Picture(_laid_out(rows, tile, columns), low, high + (high == low), tile is not None)


def of_filters(model: Any, count: int, shape: Sequence[int] | None, columns: int | None) -> Picture:
    """The first hidden units' weights, each scaled to a largest size of 1."""
    if (layer := next(_layers(model), None)) is None:
        raise ValueError(
            "Expected an RBM, a DBN, a DBM, a layer from `kr.layers` or a network that has one; "
            f"received a {type(model).__name__}. For a classifier, pass the model that it came "
            "from, and for a scikit-learn estimator its `model_` or `dbn_`."
        )
    store = layer.store
    matrix = backend.to_numpy(store.weights.couplings()[0].matrix()).astype("float64")
    filters = matrix.T[: arguments.integer("count", count)]
    filters = filters / np.maximum(abs(filters).max(axis=1, keepdims=True), 1e-30)
    tile, width = _tile(store.row_shape, shape), math.prod(store.row_shape)
    if filters.shape[1] > width:  # Categories run down a tile, and positions across it.
        categories = store.settings.types[0].signals_per_unit
        tile = (categories, width) if categories * width == filters.shape[1] else None
        filters = filters.reshape(len(filters), -1, categories).swapaxes(1, 2)
    return Picture(_laid_out(filters, tile, columns), -1, 1, tile is not None)


def _layers(model: Any) -> Iterator[BoltzmannLayer]:
    """The Boltzmann layers of a model or of a larger network, bottom first, or the layer itself."""
    if isinstance(model, BoltzmannLayer):
        yield model
    for part in getattr(model, "layers", ()):
        yield from _layers(part)


def _tile(row_shape: Sequence[int], shape: Sequence[int] | None) -> tuple[int, ...] | None:
    """The shape of a row as a grey or a colour image, or None if it is neither."""
    tile = tuple(np.atleast_1d(row_shape if shape is None else shape).tolist())
    tile = tile[:2] if tile[2:] == (1,) else tile
    is_image = len(tile) > 1 and min(tile) > 0 and tile[2:] in ((), (3,))
    if shape is not None and not (is_image and math.prod(tile) == math.prod(row_shape)):
        raise ValueError(
            f"`shape` must be (height, width) or (height, width, 3), with the "
            f"{math.prod(row_shape)} values of a row; received {shape!r}."
        )
    return tile if is_image else None


def _laid_out(rows: NDArray[Any], tile: Sequence[int] | None, columns: int | None) -> NDArray[Any]:
    if tile is None:
        return rows.reshape(len(rows), -1)
    height, width, *colours = tile
    square = min(len(rows), math.ceil(math.sqrt(len(rows) * height / width)))
    columns = square if columns is None else arguments.integer("columns", columns)
    margins = [(0, -len(rows) % columns), (0, 1), (0, 1), *[(0, 0)] * len(colours)]
    tiles = np.pad(rows.reshape(-1, *tile), margins, constant_values=np.nan)
    grid = tiles.reshape(-1, columns, *tiles.shape[1:]).swapaxes(1, 2)
    return grid.reshape(-1, columns * (width + 1), *colours)[:-1, :-1]

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm._utils import arguments
from keras_rbm.backend import Tensor
from keras_rbm.units.base import Units, Values, Weights
from keras_rbm.units.encoding import Alphabet, Encoding
from keras_rbm.units.names import units_from
from keras_rbm.units.side_by_side import SideBySide, cut


@keras.saving.register_keras_serializable(package="keras_rbm")
class Mixed(SideBySide):
    """Visible units whose type differs from column to column.

    Args:
        columns: In the data's order, a type for each column, or a pair of a type and a number of
            columns. A type is a name or an object, as for `visible`.

    Examples:
        >>> Mixed(["gaussian", "bernoulli", "categorical"])  # a table of three columns
        >>> Mixed([("bernoulli", 784), Categorical(10)])  # an image and its label
    """

    # There is one bias for all groups. Their other parameters end in the group's number.

    def __init__(self, columns: Sequence[Any]) -> None:
        self._kinds, self._counts = zip(*_groups(columns), strict=True)
        super().__init__(
            [u.encoding.signals(n) for u, n in zip(self._kinds, self._counts, strict=True)]
        )
        self.has_gauge = any(units.has_gauge for units in self._kinds)

    @property
    def kinds(self) -> Sequence[Units]:
        """The type of each group of columns."""
        return self._kinds

    @property
    def parts(self) -> list[Units]:
        biases = cut(self.bias, self.sizes)
        return [u.bind(bias=biases[i], **self._own(i)) for i, u in enumerate(self._kinds)]

    @property
    def tail(self) -> float:
        return float(max(units.tail for units in self._kinds))

    def has_known_tail(self, visible: bool) -> bool:
        return all(units.has_known_tail(visible) for units in self._kinds)

    def gauge_component(self, field: Tensor) -> Tensor:
        pairs = zip(self._kinds, cut(field, self.sizes), strict=True)
        return ops.concatenate([units.gauge_component(own) for units, own in pairs], axis=-1)

    @property
    def encoding(self) -> Encoding:
        return _Columns([units.encoding for units in self._kinds], self._counts)

    def sized_for(self, largest: NDArray[Any]) -> Self:
        pairs = zip(self._kinds, cut(largest, self._counts), strict=True)
        return type(self)([(units.sized_for(own), len(own)) for units, own in pairs])

    def adapted(self, mean: NDArray[Any], spread: NDArray[Any]) -> Values:
        triples = zip(self._kinds, cut(mean, self.sizes), cut(spread, self.sizes), strict=True)
        return _numbered([units.adapted(*moments) for units, *moments in triples])

    def first_moments(self) -> NDArray[Any]:
        return np.hstack([units.first_moments() for units in self.parts])

    def check_place(self, visible: bool) -> None:
        if not visible:
            raise ValueError("Mixed units are visible units. Give the hidden layer one type.")
        for units in self._kinds:
            units.check_place(visible)

    def weights(self, count: int, visible: bool) -> Weights:
        pairs = zip(self._kinds, self._counts, strict=True)
        return _numbered([units.checked_weights(own, visible) for units, own in pairs])

    def described(self) -> tuple[Values, NDArray[Any]]:
        values, offsets = zip(*(units.described() for units in self.parts), strict=True)

        def joined(pieces: Any) -> NDArray[Any]:
            return np.concatenate(list(map(np.broadcast_to, pieces, self.sizes)))

        names = sorted(set().union(*values))
        # Columns that lack a parameter, as discrete ones lack a scale, have 1 in its place.
        return {n: joined([own.get(n, 1.0) for own in values]) for n in names}, joined(offsets)

    def from_described(self, values: Values) -> Self:
        pieces = {name: cut(value, self.sizes) for name, value in values.items()}
        own = [
            units.from_described(
                {name: pieces[name][i] for name in units.described()[0]}
            ).parameters
            for i, units in enumerate(self.parts)
        ]
        bias = np.concatenate([each["bias"] for each in own])
        others = [{name: v for name, v in each.items() if name != "bias"} for each in own]
        return self.bind(bias=bias, **_numbered(others))

    def get_config(self) -> dict[str, Any]:
        kinds = map(keras.saving.serialize_keras_object, self._kinds)
        return {"columns": [list(pair) for pair in zip(kinds, self._counts, strict=True)]}

    def __repr__(self) -> str:
        return f"Mixed({list(zip(self._kinds, self._counts, strict=True))})"

    def _own(self, group: int) -> dict[str, Tensor]:
        split = {tuple(key.rsplit("_", 1)): value for key, value in self.parameters.items()}
        return {key[0]: value for key, value in split.items() if key[-1] == str(group)}


class _Columns(Encoding):
    """Groups of columns, each with an encoding of its own."""

    def __init__(self, parts: Sequence[Encoding], counts: Sequence[int]) -> None:
        super().__init__("Mixed", (), (-np.inf, np.inf))
        self._parts, self._counts = parts, counts
        self._sizes = [part.signals(count) for part, count in zip(parts, counts, strict=True)]
        self.columns = sum(counts)
        self.has_sizes = all(part.has_sizes for part in parts)

    def signals(self, count: int) -> int:
        if count != self.columns:
            raise ValueError(
                f"`Mixed` has types for {self.columns} columns; received rows of {count}. "
                "List one type for each column."
            )
        return sum(self._sizes)

    def repeats(self, count: int) -> NDArray[Any]:
        return np.repeat([part.signals_per_unit for part in self._parts], self._counts)

    def alphabets(self, signals: int) -> list[Alphabet]:
        found = [part.alphabets(own) for part, own in zip(self._parts, self._sizes, strict=True)]
        return [alphabet for each in found for alphabet in each] if all(found) else []

    def of_column(self, column: int) -> Encoding:
        return self._parts[int(np.searchsorted(np.cumsum(self._counts), column, "right"))]

    def encode(self, x: Tensor) -> Tensor:
        return ops.concatenate([part.encode(own) for part, own in self._split(x)], axis=-1)

    def decode(self, x: Tensor) -> Tensor:
        pairs = zip(self._parts, cut(x, self._sizes), strict=True)
        return ops.concatenate([part.decode(own) for part, own in pairs], axis=-1)

    def accepts(self, x: NDArray[Any]) -> NDArray[np.bool_]:
        return np.concatenate([part.accepts(own) for part, own in self._split(x)], axis=-1)

    def is_state(self, x: NDArray[Any]) -> NDArray[np.bool_]:
        return np.concatenate([part.is_state(own) for part, own in self._split(x)], axis=-1)

    def _split(self, x: Tensor) -> list[tuple[Encoding, Tensor]]:
        return list(zip(self._parts, cut(x, self._counts), strict=True))


def _groups(columns: Sequence[Any]) -> list[tuple[Units, int]]:
    """Types and counts. Equal neighbours are joined, since each group adds to the compiled step."""
    if not isinstance(columns, list | tuple) or not columns:
        raise ValueError(
            f'`columns` must list types, such as ["gaussian", ("bernoulli", 3)]; received '
            f"{columns!r}."
        )
    groups: list[tuple[Units, int]] = []
    for entry in columns:
        kind, count = entry if isinstance(entry, list | tuple) and len(entry) == 2 else (entry, 1)
        units, count = units_from("columns", kind), arguments.integer("count of columns", count)
        if units.encoding.columns is not None:
            raise ValueError(
                "`Mixed` cannot hold another, or a table. List all the columns in one."
            )
        if groups and units.encoding.has_sizes and _alike(units, groups[-1][0]):
            count += groups.pop()[1]
        groups.append((units, count))
    return groups


def _alike(first: Units, second: Units) -> bool:
    return type(first) is type(second) and repr(first.get_config()) == repr(second.get_config())


def _numbered(groups: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {f"{name}_{i}": value for i, own in enumerate(groups) for name, value in own.items()}

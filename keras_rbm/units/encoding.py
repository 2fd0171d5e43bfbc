"""How the columns of users' rows become the states of a layer, and which values are valid."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_rbm.backend import Tensor

# Leaves room for sums and differences in float32.
_LARGEST = 1e30


class Alphabet(NamedTuple):
    """A run of discrete units that have the same states."""

    states: NDArray[Any]  # One row for each state.
    units: int


class Encoding:
    """Columns that are states as they stand. Classifiers trace `encode` with symbolic tensors.

    Args:
        name: What error messages call the units.
        states: The values that a unit takes; none if they are continuous.
        support: The least and the greatest valid value.
        signals_per_unit: How many signals stand for a unit, side by side.
    """

    #: The number of columns, if the encoding fixes it.
    columns: int | None = None
    #: Whether the number of signals is known without looking at data.
    has_sizes = True

    def __init__(
        self,
        name: str,
        states: tuple[float, ...],
        support: tuple[float, float],
        signals_per_unit: int = 1,
    ) -> None:
        self.name, self.states, self.support = name, states, support
        self.signals_per_unit = signals_per_unit

    def signals(self, count: int) -> int:
        """The number of signals for `count` columns, or hidden units."""
        return count * self.signals_per_unit

    def repeats(self, count: int) -> NDArray[Any]:
        """The number of signals of each unit."""
        return np.full(count, self.signals_per_unit)

    def alphabets(self, signals: int) -> list[Alphabet]:
        """The states of a layer; none if any of its units is continuous."""
        return [Alphabet(np.array(self.states)[:, None], signals)] if self.states else []

    def of_column(self, column: int) -> "Encoding":
        """The encoding that is responsible for one column."""
        return self

    def encode(self, x: Tensor) -> Tensor:
        """The states for rows of data. A missing value becomes NaN in all of its signals."""
        return x

    def decode(self, x: Tensor) -> Tensor:
        """Rows of data for states, or for their means."""
        return x

    def data_dtype(self, dtype: Any) -> Any:
        """The dtype in which users get decoded rows of this one."""
        return dtype

    def accepts(self, x: NDArray[Any]) -> NDArray[np.bool_]:
        """Which entries are valid data. NaN never is."""
        low, high = np.clip(self.support, -_LARGEST, _LARGEST).astype("float32")
        return np.asarray((x >= low) & (x <= high))

    def is_state(self, x: NDArray[Any]) -> NDArray[np.bool_]:
        """Which entries of accepted data are states, and not means between them."""
        return np.isin(x, self.states) if self.states else np.ones(x.shape, bool)

    def error_message(self, values: NDArray[Any]) -> str:
        """The cause and a remedy, for finite values of which some are not accepted."""
        low, high = self.support
        received = f"received values from {values.min():g} to {values.max():g}"
        if low <= values.min() and values.max() <= high:
            return (
                f"Inputs must be smaller than {_LARGEST:g} in size; {received}. Rescale them, or "
                "drop those rows."
            )
        wanted = f"of {low:g} or more" if high == np.inf else f"in [{low:g}, {high:g}]"
        return f"{self.name} units need inputs {wanted}; {received}. {self._remedy(values)}"

    def _remedy(self, values: NDArray[Any]) -> str:
        return 'Shift or rescale them, or pass visible="gaussian".'

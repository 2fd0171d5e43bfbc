"""What a model expects of its data, and the errors for values that will not do."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_rbm.backend import Tensor
from keras_rbm.units.base import Units


class Schema(NamedTuple):
    units: Units
    dtype: str
    row_shape: tuple[int, ...] | None
    #: Whether NaN marks a gap.
    gaps: bool = False
    #: Whether sample weights count. If not, they are ignored as labels are.
    weighted: bool = False

    def accepts(self, x: Tensor) -> Tensor:
        """Which entries of flat rows, in a tensor or a NumPy array, are valid."""
        with np.errstate(invalid="ignore"):
            accepted = self.units.accepts(x)
        return accepted | (x != x) if self.gaps else accepted

    def check(self, x: NDArray[Any]) -> None:
        """Raises unless every value of the flat rows is valid."""
        if not np.all(accepted := self.accepts(x)):
            column = int(np.argmin(accepted.all(axis=0)))
            alike = self.units.of_column(column) is self.units
            raise ValueError(self.refusal(x if alike else x[:, column], column))

    def refusal(self, values: NDArray[Any], column: int) -> str:
        """The message for values of which one, in this column, is not valid."""
        units, missing = self.units.of_column(column), np.isnan(values)
        place = "" if units is self.units else f"Column {column}: "
        if missing.any() and not self.gaps:
            return (
                f"{place}The data contains NaN. To treat it as gaps, make the model with "
                "`allow_missing=True`; or else drop those rows."
            )
        values = values[~missing] if missing.any() else values
        if np.isinf(values).any():
            return (
                f"{place}The data contains infinity: received values from {values.min():g} to "
                f"{values.max():g}. Replace those values or drop their rows."
            )
        return place + units.refusal(values)

    def check_states(self, x: NDArray[Any]) -> None:
        """Raises unless every value is a state of its units or a gap, as a probability requires."""
        if len(between := np.argwhere(~self.units.is_state(x) & ~np.isnan(x))):
            row, column = between[0]
            states = " or ".join(f"{state:g}" for state in self.units.of_column(column).states)
            raise ValueError(
                f"A likelihood needs data whose values are all {states}; received "
                f"{x[row, column]:.8g}. Binarise it first, for example with `x > 0.5`."
            )

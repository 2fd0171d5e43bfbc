"""What a model expects of its data, and the errors for values that will not do."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_rbm.data import columns, labels
from keras_rbm.data.batch import numeric_labels
from keras_rbm.units.base import Units


@dataclasses.dataclass(frozen=True)
class Schema:
    units: Units
    dtype: str
    row_shape: tuple[int, ...] | None
    #: Whether NaN marks a missing value.
    allow_missing: bool = False
    #: Whether sample weights, and labels, are read. If not, they are ignored.
    weighted: bool = False
    labelled: bool = False
    #: The names of the columns, to which a DataFrame's are matched.
    names: columns.Names = None
    #: If not 0, the labels are codes of this many classes.
    classes: int = 0
    #: The values that the model computes for a row, where those can far outnumber its own.
    footprint: int = 0

    def labels(self, y: Any, rows: int) -> Any:
        """The labels as a step takes them."""
        if not self.labelled:
            return None
        return labels.codes(y, rows, self.classes) if self.classes else numeric_labels(y, rows)

    def check(self, x: NDArray[Any]) -> None:
        """Raises unless every value of the flat rows is valid."""
        encoding = self.units.encoding
        with np.errstate(invalid="ignore"):
            accepted = encoding.accepts(x)
        if self.allow_missing:
            accepted |= np.isnan(x)
        if accepted.all():
            return
        column = int(np.argmin(accepted.all(axis=0)))
        own = encoding.of_column(column)
        named = f"{columns.listed([column], self.names)}: "
        place, values = ("", x) if own is encoding else (named, x[:, column])
        if np.isnan(values).any() and not self.allow_missing:
            raise ValueError(
                f"{place}The data contains NaN. To treat it as missing values, make the model with "
                "`allow_missing=True`; or else drop those rows."
            )
        values = values[~np.isnan(values)]
        if np.isinf(values).any():
            raise ValueError(
                f"{place}The data contains infinity: received values from {values.min():g} to "
                f"{values.max():g}. Replace those values or drop their rows."
            )
        raise ValueError(place + own.error_message(values))

    def check_states(self, x: NDArray[Any]) -> None:
        """Raises unless every value is a state of its units or missing, as a probability needs."""
        encoding = self.units.encoding
        if len(between := np.argwhere(~encoding.is_state(x) & ~np.isnan(x))):
            row, column = between[0]
            states = " or ".join(f"{state:g}" for state in encoding.of_column(column).states)
            raise ValueError(
                f"A likelihood needs data whose values are all {states}; received "
                f"{x[row, column]:.8g}. Binarise it first, for example with `x > 0.5`."
            )

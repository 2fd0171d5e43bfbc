import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

import keras
import numpy as np
from numpy.typing import NDArray

from keras_rbm._utils import arguments, limits
from keras_rbm.backend import Tensor
from keras_rbm.units import smoothing
from keras_rbm.units.ragged import Ragged

if TYPE_CHECKING:
    from keras_rbm.tables.schema import TableSchema

_TYPES = ("category", "boolean", "ordered", "count", "number", "date", "duration", "identifier")


class NothingVaries(ValueError):
    """The table leaves the machine no visible unit."""


class Encoded(np.ndarray[Any, Any]):
    """Marks rows that the package has encoded itself, which a `Table` takes as they are."""


@keras.saving.register_keras_serializable(package="keras_rbm")
class Table(Ragged):
    """Visible units for a pandas DataFrame, which may have missing cells.

    The first `fit` infers each column's type, and `column_types()` shows it. The model's `impute`,
    `sample` and `reconstruct` then return DataFrames. It needs the extra `tables`.

    Args:
        types: For any column, by name, the type to use: "category", "boolean", "ordered", "count",
            "number", "date", "duration", or "identifier" to leave it out. A list gives ordered
            categories, from the lowest, and a format such as "%d/%m/%Y" gives dates.
        bins: Roughly how many levels a column of numbers is cut into. The default rises with the
            rows, to 32.
        relations: Whether a column that follows tightly from other columns of numbers is modelled
            as its difference from that relation.
        penalty: A factor on the built-in penalty, which keeps small tables from overfitting. It
            adds to any `kernel_regularizer`.
        schema: What a `fit` has inferred, as JSON text. A saved model has it; leave it out.

    Examples:
        >>> Table({"postcode": "category", "size": ["S", "M", "L"], "notes": "identifier"})
    """

    def __init__(
        self,
        types: Mapping[Any, Any] | None = None,
        *,
        bins: int | None = None,
        relations: bool = True,
        penalty: float = 1.0,
        schema: str | None = None,
    ) -> None:
        if not isinstance(types, Mapping | None):
            raise ValueError(
                f'`types` must map names to types, as in {{"postcode": "category"}}; received '
                f"{types!r}."
            )
        self.types = {str(name): _checked(name, kind) for name, kind in (types or {}).items()}
        self.bins = bins if bins is None else arguments.integer("bins", bins, 2, limits.LEVELS)
        self.relations = arguments.flag("relations", relations)
        self.penalty = arguments.number("penalty", penalty)
        self.schema = schema
        super().__init__([len(law.level_counts) for law in self.table.laws] if schema else [])

    @property
    def table(self) -> "TableSchema":
        # Not an attribute, since those are compared to find a compiled program.
        return _parsed(self.schema)

    def read(self, x: Any, weights: NDArray[Any] | None = None) -> tuple[Self, NDArray[Any]]:
        """These units with a schema, inferred if need be, and the levels of a DataFrame's rows."""
        if isinstance(x, Encoded):
            return self, np.asarray(x)
        from keras_rbm.tables import inference, schema

        frame, units = schema.checked(x), self
        if not self.schema:
            counted = frame if weights is None else frame[weights > 0]
            found = inference.infer(counted, self.types, self.bins, self.relations)
            if not found.laws:
                kinds = {column.name: column.kind for column in found.columns}
                raise NothingVaries(
                    f"No column that can be modelled varies: the types are {kinds!s:.300}. "
                    "Pass more rows, or give an identifier another type."
                )
            units = self.from_config(self.get_config() | {"schema": found.to_json()})
        return units, units.table.levels(units.table.values(frame))

    def kernel_penalty(self, matrix: Callable[[], Tensor]) -> Tensor:
        if not self.penalty:
            return 0.0
        laws = self.table.laws
        parts = smoothing.Parts.of([law.level_counts for law in laws], [w.ordered for w in laws])
        weights = smoothing.factors(self.table.rows, sum(self.sizes))
        return self.penalty * smoothing.penalty(self, parts, matrix(), weights)

    def check_place(self, visible: bool) -> None:
        if not visible:
            raise ValueError('A table is visible. Pass visible="table", and leave `hidden` out.')

    def __repr__(self) -> str:
        return f"Table({self.types or ''})"


def _checked(name: Any, kind: Any) -> str | list[str]:
    if isinstance(kind, list | tuple):
        from keras_rbm.tables.cells import label

        return [label(each) for each in kind]
    if "%" not in str(kind):
        arguments.choice(f"types[{name!r}]", kind, _TYPES)
    return str(kind)


@functools.lru_cache(maxsize=16)
def _parsed(text: str) -> "TableSchema":
    from keras_rbm.tables.schema import TableSchema

    return TableSchema.from_json(text)

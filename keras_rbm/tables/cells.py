"""Between the cells of a pandas column and the floats that stand for them."""

import dataclasses
import decimal
import functools
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_rbm.tables import dates
from keras_rbm.tables.numbers import Array


class CellError(ValueError):
    """A cell that does not suit its column."""

    def __init__(self, series: pd.Series, wrong: Any, cause: str, remedy: str) -> None:
        place = int(np.argmax(wrong))
        super().__init__(
            f"Column {series.name!r}, {series.index.name or 'row'} {series.index[place]}: "
            f"{str(series.iloc[place])!r:.60} {cause}. {remedy}"
        )


def label(value: Any) -> str:
    """The text by which a category is matched, so that 3, 3.0 and "3" are one."""
    is_float = isinstance(value, float | np.floating)
    return str(int(value)) if is_float and float(value).is_integer() else str(value)


@dataclasses.dataclass(frozen=True)
class Cells:
    """How a column holds its values.

    Attributes:
        form: What the floats are: the "category"'s number, the "number", or the seconds of a
            "duration". Those of a "date" are its `dates.Calendar`'s.
        dtype: pandas's name for the training column's dtype, or for that of its categories.
        spelling: For numbers or dates that are held as text, their format. For Python's objects
            it is "int", "Decimal" or "date".
        categories: Those that training had, as JSON holds them.
        declared: The categories of a pandas `Categorical`, and `ordered` is its flag.
        monthly: As in `dates.Calendar`.
    """

    form: str
    dtype: str
    spelling: str = ""
    categories: list[Any] = dataclasses.field(default_factory=list)
    declared: list[Any] | None = None
    ordered: bool = False
    monthly: str = ""

    @classmethod
    def of(cls, series: pd.Series, form: str, spelling: str = "", categories: Any = ()) -> Self:
        kept, dtype = list(map(_plain, categories)), series.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            declared = list(map(_plain, dtype.categories))
            name = _name(dtype.categories.dtype)
            return cls(form, name, spelling, kept, declared, bool(dtype.ordered))
        cells = cls(form, _name(_dense(dtype)), spelling, kept)
        if form != "date":
            return cells
        return dataclasses.replace(cells, monthly=dates.monthly(cells.read(series.dropna())))

    def read(self, series: pd.Series) -> Array:
        """Floats, with NaN for a missing cell."""
        if self.form == "category":
            codes, found = pd.factorize(series)
            known = (self._numbers.get(label(each), len(self.categories)) for each in found)
            return np.asarray(np.take([*known, np.nan], codes))
        if isinstance(series.dtype, pd.CategoricalDtype):
            series = series.astype(object)
        x = self._floats(series)
        if (wrong := ~np.isfinite(x) & series.notna().to_numpy()).any():
            raise CellError(
                series,
                wrong,
                f"is not a {'finite ' * (self.form == 'number')}{self.form}",
                "Correct it, make it a missing value, or train with another type for the column.",
            )
        return x

    def written(self, x: Array) -> pd.Series:
        """Cells in the training column's dtype."""
        cells = self._natural(x)
        if self.declared is None:
            return _cast(cells, self.dtype)
        dtype = pd.CategoricalDtype(self._restored(self.declared), self.ordered)
        return _in_categories(cells, dtype)

    def filled(self, series: pd.Series, where: Array, x: Array) -> pd.Series:
        """The series with these values at those places, in its own dtype if that can hold them."""
        cells = self._natural(x)
        if isinstance(series.dtype, pd.CategoricalDtype):
            cells = _in_categories(cells, series.dtype)
            series = series.astype(cells.dtype)
        elif not _holds(series.dtype, cells.dtype):
            if where.all():
                return self.written(x).set_axis(series.index)
            series = series.astype(object)
        elif series.dtype == object and self.form == "category":
            # The frame's own objects may be richer than those that JSON holds.
            own = {label(each): each for each in series.dropna().unique()}
            cells = pd.Series([own.get(label(each), each) for each in cells], dtype=object)
        array = series.astype(_dense(series.dtype)).array.copy()
        array[where] = _cast(cells, _dense(series.dtype)).array
        return pd.Series(array, series.index, series.dtype)

    @functools.cached_property
    def _numbers(self) -> dict[str, int]:
        pairs = list(enumerate(self._restored(self.categories)))
        # With missing values, booleans often become 0 and 1.
        bits = {label(int(each)): i for i, each in pairs if isinstance(each, bool | np.bool_)}
        return bits | {label(each): i for i, each in pairs}

    @property
    def _calendar(self) -> dates.Calendar:
        return dates.Calendar(pd.api.types.pandas_dtype(self.dtype), self.spelling, self.monthly)

    def _floats(self, series: pd.Series) -> Array:
        if self.form == "date":
            return self._calendar.read(series)
        # pandas would take times for nanoseconds, and the reverse.
        if series.dtype.kind in ("mM" if self.form == "number" else "iufbM"):
            return np.full(len(series), np.nan)
        if self.form == "number":
            return np.asarray(pd.to_numeric(series, "coerce").to_numpy(float, na_value=np.nan))
        return np.asarray(pd.to_timedelta(series, errors="coerce").to_numpy() / dates.SECOND)

    def _natural(self, x: Array) -> pd.Series:
        """The cells that floats stand for, in whichever dtype suits them."""
        if self.form == "category":
            return pd.Series(self._restored(self.categories).take(x.astype(int)))
        if self.form == "date":
            return self._calendar.written(x)
        if self.form == "duration":
            return pd.Series(dates.spans(x))
        if self.spelling == "int":
            return pd.Series(np.rint(x).astype("int64"))
        if self.spelling == "Decimal":
            return pd.Series([decimal.Decimal(str(each)) for each in x], dtype=object)
        return pd.Series([format(each, self.spelling) for each in x] if self.spelling else x)

    def _restored(self, values: list[Any]) -> pd.Index:
        if self.dtype.startswith("interval"):
            dtype: Any = pd.api.types.pandas_dtype(self.dtype)
            return pd.IntervalIndex.from_tuples(list(map(tuple, values)), dtype.closed, dtype=dtype)
        index = pd.Index(values, object)
        return index.infer_objects() if self.dtype == "object" else index.astype(self.dtype)


def _plain(value: Any) -> Any:
    if isinstance(value, pd.Interval):
        return [_plain(value.left), _plain(value.right)]
    if isinstance(value, np.generic) and not isinstance(value, np.datetime64 | np.timedelta64):
        value = value.item()
    return value if isinstance(value, str | int | float) else str(value)


def _name(dtype: Any) -> str:
    """Text from which pandas makes this dtype, or one that holds the same cells."""
    try:
        pd.api.types.pandas_dtype(str(dtype))
    except (TypeError, NotImplementedError):
        return "datetime64[us, UTC]" if getattr(dtype, "tz", None) else "object"
    return str(dtype)


def _dense(dtype: Any) -> Any:
    return dtype.subtype if isinstance(dtype, pd.SparseDtype) else dtype


def _holds(dtype: Any, cells: Any) -> bool:
    if dtype.kind in "OU" or isinstance(dtype, pd.ArrowDtype):
        return True
    zones = {bool(getattr(each, "tz", None)) for each in (dtype, cells)}
    return cells.kind in ("iufb" if dtype.kind in "iuf" else dtype.kind) and len(zones) == 1


def _cast(cells: pd.Series, dtype: Any) -> pd.Series:
    dtype = pd.api.types.pandas_dtype(dtype)
    if dtype.kind in "iu" and cells.dtype.kind == "f":
        ends = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
        cells = cells.clip(ends.min, np.floor(np.nextafter(ends.max + 1.0, 0))).round()
    return cells.astype(dtype)


def _in_categories(cells: pd.Series, dtype: pd.CategoricalDtype) -> pd.Series:
    """Categorical cells. The dtype gains any category that it lacks."""
    codes, found = pd.factorize(cells)
    known = {label(each): number for number, each in enumerate(dtype.categories)}
    if new := [each for each in found if label(each) not in known]:
        return _in_categories(cells, pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered))
    numbers = np.array([*(known[label(each)] for each in found), -1])
    return pd.Series(pd.Categorical.from_codes(numbers[codes], dtype=dtype))

"""Between the cells of a pandas column and the floats that stand for them."""

import dataclasses
import datetime
import functools
import numbers
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_rbm.tables.numbers import Array

_SECOND, _EPOCH = np.timedelta64(1, "s"), np.datetime64(0, "s")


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
            "date" or a "duration".
        dtype: pandas's name for the training column's dtype, or for that of its categories.
        spelling: For numbers or dates that are held as text, their format. It is "date" for
            Python's dates.
        categories: Those that training had, as JSON holds them.
        declared: The categories of a pandas `Categorical`, and `ordered` is its flag.
    """

    form: str
    dtype: str
    spelling: str = ""
    categories: list[Any] = dataclasses.field(default_factory=list)
    declared: list[Any] | None = None
    ordered: bool = False

    @classmethod
    def of(cls, series: pd.Series, form: str, spelling: str = "", categories: Any = ()) -> Self:
        kept, dtype = list(map(_plain, categories)), series.dtype
        if not isinstance(dtype, pd.CategoricalDtype):
            return cls(form, str(getattr(dtype, "subtype", dtype)), spelling, kept)
        declared = list(map(_plain, dtype.categories))
        return cls(form, str(dtype.categories.dtype), spelling, kept, declared, bool(dtype.ordered))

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
                "Correct it, or make it a missing value.",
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
        elif series.dtype.kind != "O" and _family(series.dtype) != _family(cells.dtype):
            if where.all():
                return self.written(x).set_axis(series.index)
            series = series.astype(object)
        sparse = isinstance(series.dtype, pd.SparseDtype)
        array = (series.sparse.to_dense() if sparse else series).array.copy()
        array[where] = _cast(cells, getattr(series.dtype, "subtype", series.dtype)).array
        return pd.Series(array, series.index, series.dtype)

    @functools.cached_property
    def _numbers(self) -> dict[str, int]:
        return {label(each): i for i, each in enumerate(self._restored(self.categories))}

    @property
    def _zone(self) -> Any:
        return getattr(pd.api.types.pandas_dtype(self.dtype), "tz", None)

    def _floats(self, series: pd.Series) -> Array:
        if self.form == "number":
            return np.asarray(pd.to_numeric(series, "coerce").to_numpy(float, na_value=np.nan))
        if series.dtype.kind in "iufb":  # pandas would take them for nanoseconds.
            return np.full(len(series), np.nan)
        if self.form == "duration":
            return np.asarray(pd.to_timedelta(series, errors="coerce").to_numpy() / _SECOND)
        spelling = self.spelling if "%" in self.spelling else "ISO8601"
        zoned = "%z" in spelling
        dates = pd.DatetimeIndex(pd.to_datetime(series, "coerce", format=spelling, utc=zoned))
        if dates.tz:  # By the clock on the wall, days keep their grid in summer.
            dates = dates.tz_convert(self._zone or dates.tz).tz_localize(None)
        return np.asarray((dates.to_numpy() - _EPOCH) / _SECOND)

    def _natural(self, x: Array) -> pd.Series:
        """The cells that floats stand for, in whichever dtype suits them."""
        if self.form == "category":
            return pd.Series(self._restored(self.categories).take(x.astype(int)))
        if self.form == "number":
            return pd.Series([format(each, self.spelling) for each in x] if self.spelling else x)
        spans = np.rint(x * 1e6).astype("timedelta64[us]")
        if self.form == "duration":
            return pd.Series(spans)
        dates = pd.Series(_EPOCH + spans)
        if zone := "UTC" if "%z" in self.spelling else self._zone:
            dates = dates.dt.tz_localize(zone, np.ones(len(x), bool), "shift_forward")
        if self.spelling:
            return dates.dt.date if self.spelling == "date" else dates.dt.strftime(self.spelling)
        return dates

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
    is_plain = isinstance(value, str | numbers.Real) and not isinstance(value, datetime.date)
    return value if is_plain else str(value)


def _family(dtype: Any) -> str:
    return "f" if dtype.kind in "iu" else dtype.kind + "z" * bool(getattr(dtype, "tz", None))


def _cast(cells: pd.Series, dtype: Any) -> pd.Series:
    dtype = pd.api.types.pandas_dtype(dtype)
    if dtype.kind in "iu" and cells.dtype.kind == "f":
        ends = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
        cells = cells.round().clip(ends.min, ends.max)
    return cells.astype(dtype)


def _in_categories(cells: pd.Series, dtype: pd.CategoricalDtype) -> pd.Series:
    """Categorical cells. The dtype gains any category that it lacks."""
    codes, found = pd.factorize(cells)
    known = {label(each): number for number, each in enumerate(dtype.categories)}
    if new := [each for each in found if label(each) not in known]:
        return _in_categories(cells, pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered))
    numbers = np.array([*(known[label(each)] for each in found), -1])
    return pd.Series(pd.Categorical.from_codes(numbers[codes], dtype=dtype))

"""Dates as floats, and the formats in which text spells them."""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from keras_rbm.tables.numbers import Array

SECOND, _EPOCH = np.timedelta64(1, "s"), np.datetime64(0, "s")
#: A date that is held as one whole number.
COMPACT = "%Y%m%d"
_DAY, _LONGEST_MONTH = 86_400, 31
_LIKE_A_DATE = (
    r"(\d{4}-\d\d|\d{1,4}([-/. ])(\d\d?|[A-Za-z]{3,9})\2\d{1,4}|[A-Za-z]{3,9} \d\d?, \d{4})"
    r"([ T].*)?|\d\d?:\d\d(:\d\d)?"
)
# Formats that pandas does not guess.
_OTHERS = ("%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%d-%b-%y", "%H:%M", "%H:%M:%S")
_ZONE = r"(Z|UTC|GMT|[-+]\d\d:?\d\d)$"
# Stands in a format for three decimals of a second, where %f has six.
_MILLISECONDS = "%3f"


class Calendar(NamedTuple):
    """Counts seconds by the clock on the wall, so that days keep their grid in summer.

    Attributes:
        dtype: That of the training column.
        spelling: The format of its text, or "date" for Python's dates.
        monthly: "start" or "end" if every date is that of a month. It then counts months.
    """

    dtype: Any
    spelling: str
    monthly: str

    def read(self, series: pd.Series) -> Array:
        """NaN for a cell that is missing, or is no date."""
        if isinstance(series.dtype, pd.PeriodDtype):
            series = series.dt.to_timestamp()
        elif series.dtype.kind in "iufbm":  # pandas would take them for nanoseconds.
            series = series.map(str).str.removesuffix(".0") + "?" * (not self.spelling)
        dates = pd.DatetimeIndex(parsed(series, self.spelling))
        if dates.tz:
            dates = dates.tz_convert(getattr(self.dtype, "tz", dates.tz)).tz_localize(None)
        moments = dates.to_numpy()
        if not self.monthly:
            return np.asarray((moments - _EPOCH) / SECOND)
        moments = moments + np.timedelta64(int(self.monthly == "end"), "D")
        months = moments.astype("datetime64[M]")
        days = (moments - months.astype("datetime64[s]")) / SECOND / _DAY
        return np.asarray(months.astype("int64") + days / _LONGEST_MONTH)

    def written(self, x: Array) -> pd.Series:
        if self.monthly:
            starts = np.floor(x).astype("int64").astype("datetime64[M]").astype("datetime64[s]")
            x = (starts - _EPOCH) / SECOND + _DAY * (
                np.rint(x % 1 * _LONGEST_MONTH) - (self.monthly == "end")
            )
        dates = pd.Series(_EPOCH + spans(x))
        if isinstance(self.dtype, pd.PeriodDtype):
            return dates.dt.to_period(self.dtype.freq)
        if zone := "UTC" if "%z" in self.spelling else getattr(self.dtype, "tz", None):
            dates = dates.dt.tz_localize(zone, np.ones(len(x), bool), "shift_forward")
        if "%" not in self.spelling:
            return dates.dt.date if self.spelling else dates
        texts = dates.dt.strftime(self.spelling.replace(_MILLISECONDS, "%f\t"))
        texts = texts.str.replace(r"\d{3}\t", "", regex=True)
        return texts.astype("int64") if self.dtype.kind in "iuf" else texts


def spans(seconds: Array) -> Array:
    return np.asarray(np.rint(seconds * 1e6).astype("timedelta64[us]"))


def monthly(seconds: Array) -> str:
    """As in `Calendar`."""
    for name, shift in {"start": 0, "end": _DAY}.items():
        moments = _EPOCH + spans(seconds + shift)
        if (moments == moments.astype("datetime64[M]")).all():
            return name
    return ""


def parsed(series: pd.Series, spelling: str) -> pd.Series:
    """NaT for a cell that is no date."""
    if "%" not in spelling:
        return pd.to_datetime(series, "coerce", format="ISO8601")
    own = spelling.replace(_MILLISECONDS, "%f")
    return pd.to_datetime(series, "coerce", format=own, utc="%z" in own)


def formats(texts: pd.Series) -> list[str]:
    """Those that read the most of these distinct texts, the likeliest first."""
    examples = texts[texts.str.fullmatch(_LIKE_A_DATE)].sort_values().iloc[:3]
    if examples.empty:
        return []
    # Where dates have dots, the day is first.
    orders = (True, False) if re.match(r"\d\d?\.", examples.iloc[0]) else (False, True)
    with warnings.catch_warnings(action="ignore"):  # pandas warns of the order that fails.
        guesses = [guess_datetime_format(x, first) for first in orders for x in examples]
    found = [_exact(each, texts) for each in guesses if each and not each.startswith("%Y-%d")]
    counts = {each: parsed(texts, each).count() for each in [*found, *_OTHERS]}
    return [each for each, count in counts.items() if count == max(counts.values()) > 0]


def _exact(spelling: str, texts: pd.Series) -> str:
    """The format with the texts' own decimals, and with their zone as text if they share it."""
    if "%f" in spelling and not texts.str.contains(r"\.\d{4}").any():
        spelling = spelling.replace("%f", _MILLISECONDS)
    zones = texts.str.extract(_ZONE)[0].dropna().unique()
    return re.sub("%[zZ]$", zones[0], spelling) if len(zones) == 1 else spelling

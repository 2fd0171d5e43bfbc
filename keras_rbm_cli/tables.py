"""What each command does with a table."""

import re
import sys
import time
from argparse import Namespace
from typing import Any

import keras
import numpy as np
import pandas as pd

import keras_rbm as kr
from keras_rbm.tables import files
from keras_rbm.tables.dialects import Dialect
from keras_rbm.tables.schema import TableSchema

_UNITS = 128
# A row's odd cells are those with more surprise than this, up to a number.
_ODD, _MOST_ODD = 3.0, 3
_SECONDS_BETWEEN_REPORTS = 5


def fit(options: Namespace) -> None:
    model = _trained(_read(options, None).frame, options)
    model.save(options.output)
    _say(options, f"Wrote {options.output}", last=True)


def impute(options: Namespace) -> None:
    model = _loaded(options) if options.model else None
    sheet = _read(options, model)
    filled = frame = sheet.frame
    if model is None and frame.isna().any(axis=None):
        model = _trained(frame, options)
    if model is not None:
        _say(options, "Filling")
        found = model.impute(frame, draws=1 if options.draw else None, seed=options.seed)
        filled = found[0] if options.draw else found
    sheet.write_filled(options.output, filled, not options.no_escape)
    if (left := filled.isna().sum()).any():
        _say(options, f"Not modelled, so left empty: cells of {list(left.index[left > 0])}")
    count = frame.isna().sum().sum() - left.sum()
    _say(options, f"Filled {count} cells, and wrote {options.output}", last=True)


def sample(options: Namespace) -> None:
    model = _loaded(options)
    dialect = Dialect(**_schema(model).dialect or {})
    given = _conditions(_schema(model), dialect, options.given)
    _say(options, f"Drawing {options.rows} rows")
    rows = model.sample(options.rows, given=given, seed=options.seed)
    files.write(options.output, rows, dialect, not options.no_escape)
    _say(options, "Synthetic rows carry no guarantee of privacy.")
    _say(options, f"Wrote {options.output}", last=True)


def score(options: Namespace) -> None:
    model = _loaded(options)
    sheet = _read(options, model)
    _say(options, "Scoring")
    cells = model.surprise(sheet.frame).fillna(0)
    names, values = cells.columns.map(str).to_numpy(), cells.to_numpy()
    oddest = np.argsort(-values, axis=1)[:, :_MOST_ODD]
    odd = [", ".join(names[own[row[own] > _ODD]]) for row, own in zip(values, oddest, strict=True)]
    scores = {
        "row": np.arange(len(odd)) + 1,
        "surprise": values.sum(axis=1).round(2),
        "odd_cells": odd,
    }
    others = sheet.frame.drop(columns=cells.columns)
    others = others.reset_index(drop=bool(sheet.records) or not any(others.index.names))
    others = others.rename(columns={name: f"{name}_in_file" for name in scores})
    table = pd.concat([pd.DataFrame(scores), others], axis=1)
    files.write(options.output, table, sheet.dialect, not options.no_escape)
    _say(options, f"Scored {len(table)} rows, and wrote {options.output}", last=True)


class _Progress(keras.callbacks.Callback):
    def __init__(self, options: Namespace) -> None:
        super().__init__()
        self._options, self._last = options, time.monotonic()

    def on_train_begin(self, logs: Any = None) -> None:
        _say(self._options, f"{self.model.column_types().to_string()}\nTraining")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        done = (epoch + 1) / self.params["epochs"]
        if done == 1 or time.monotonic() > self._last + _SECONDS_BETWEEN_REPORTS:
            self._last = time.monotonic()
            _say(self._options, f"Training: {done:.0%}")


def _say(options: Namespace, text: str, last: bool = False) -> None:
    """Progress goes to the standard error, and the outcome to the standard output."""
    if not options.quiet:
        print(text, file=sys.stdout if last else sys.stderr, flush=True)


def _types(options: Namespace) -> dict[str, Any]:
    types = {name: kind.split("<") if "<" in kind else kind for name, kind in options.type}
    return kr.units.Table(types).types


def _schema(model: kr.RBM) -> TableSchema:
    schema: TableSchema = model.layer.store.settings.types[0].table
    return schema


def _dialect(options: Namespace, model: kr.RBM | None) -> Dialect:
    """From the flags, and else from the model's training file."""
    known = (model and _schema(model).dialect) or {}
    marks = {"decimal": options.decimal, "thousands": options.thousands}
    if not any(marks.values()):
        marks = {name: known.get(name) for name in marks}
    given = marks | {"missing": options.missing or known.get("missing")}
    return Dialect(encoding=options.encoding, **{k: v for k, v in given.items() if v is not None})


def _read(options: Namespace, model: kr.RBM | None) -> files.Sheet:
    if model is None:
        # An order that is not listed is that of the numbers, if the column has numbers.
        read_as_found = ("number", "count", "ordered")
        text = [name for name, kind in _types(options).items() if kind not in read_as_found]
    else:
        columns = _schema(model).columns
        text = [str(own.name) for own in columns if not (own.law and own.cells.form == "number")]
    sheet = files.Sheet.of(options.file, _dialect(options, model), options.skip_rows, text)
    words = sheet.frame.attrs.get("missing", {}).items()
    spelt = ", ".join(f"{count} {f'as {word!r}' if word else 'empty'}" for word, count in words)
    rows, width = sheet.frame.shape
    missing = sheet.frame.isna().sum().sum()
    _say(options, f"Read {rows} rows of {width} columns. Missing cells: {spelt or missing}")
    return sheet


def _trained(frame: pd.DataFrame, options: Namespace) -> kr.RBM:
    model = kr.RBM(
        options.units or _UNITS, visible=kr.units.Table(_types(options)), seed=options.seed
    )
    model.fit(frame, epochs=options.epochs, verbose=0, callbacks=[_Progress(options)])
    return model


def _loaded(options: Namespace) -> kr.RBM:
    model = kr.load_model(options.model, compile=False)
    if not (isinstance(model, kr.RBM) and model.built and model.layer.store.settings.has_table):
        raise ValueError(
            f"{options.model} is not an RBM of a table. Make one with `keras-rbm fit`."
        )
    return model


def _conditions(schema: TableSchema, dialect: Dialect, pairs: list[tuple[str, str]]) -> Any:
    columns = {str(column.name): column for column in schema.columns}
    given: dict[str, Any] = {}
    for name, text in pairs:
        column = columns.get(name)
        is_range = ".." in text and column and column.law and column.law.ordered
        ends: list[Any] = [end or None for end in text.split("..", 1)] if is_range else [text]
        if column and column.cells.form == "number":
            ends = [dialect.parsed(x) if re.fullmatch(dialect.number, x or "") else x for x in ends]
        wanted = slice(*ends) if is_range else ends[0]
        given.setdefault(name, []).append(wanted)
    return {name: own[0] if len(own) == 1 else own for name, own in given.items()}

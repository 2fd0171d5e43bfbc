"""The command line that both reproductions share."""

import argparse
import ast
import dataclasses
import functools
import itertools
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from reproduction import records, splits


def main(name: str, description: str, paper: ModuleType, report: Callable[..., str]) -> None:
    """Runs the chosen cells that have no record yet, then prints the tables.

    `paper` has `DATA`, `MODELS` and `SCHEDULES`; `plan(data, model, schedule)`, which gives a
    cell's settings and its number of seeds, or None if there is no such cell; and `measure`.
    """
    parser = _parser(name, description, paper)
    options = parser.parse_args()
    if options.set and not options.validate:
        parser.error("--set needs --validate: settings are frozen before they meet the test data")
    try:
        runs = [] if options.report else list(_runs(paper, options))
    except ValueError as error:
        parser.error(f"--set takes NAME=VALUE: {error}")
    if options.page and not options.page.is_file():
        parser.error(f"--page names no file: {options.page}")
    if not runs and not options.report:
        parser.error("there is no such cell; try another --data, --model or --schedule")
    for run in runs:
        print(f"{run.data}, {run.model}, seed {run.seed}, {run.split}: ", end="", flush=True)
        record = records.recorded(
            run, splits.source(run.data), options.records, lambda r: paper.measure(r, options.cache)
        )
        brief = {key: value for key, value in record["figures"].items() if key != "drawn"}
        print(json.dumps(brief), f"in {record['cpu_seconds']} CPU seconds", flush=True)
    if not options.validate:
        results = [own for own in records.results(options.records) if own["data"] in paper.DATA]
        if not results:
            parser.error(f"{options.records} has no records of this paper; set --records")
        tables = report(results, options.records)
        print(f"\n{tables}")
        if options.page:
            page = options.page.read_text(encoding="utf-8")
            records.write(options.page, with_tables(page, name, tables))


def with_tables(page: str, name: str, tables: str) -> str:
    start, end = f"<!-- {name}: generated -->\n", f"<!-- {name}: end -->"
    if start not in page or end not in page:
        raise SystemExit(f"The page needs the lines {start.strip()} and {end} around its tables.")
    return page.partition(start)[0] + start + tables + "\n" + end + page.partition(end)[2]


def changed(settings: Any, assignment: str) -> Any:
    """The settings after NAME=VALUE. A value is a Python literal, or a bare word for a text."""
    name, _, text = assignment.partition("=")
    if name not in vars(settings):
        raise ValueError(f"{name!r} is not one of {', '.join(vars(settings))}")
    old = getattr(settings, name)
    try:
        new = text.strip("'\"") if isinstance(old, str) else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        raise ValueError(f"{name} needs a value like {old!r}") from None
    if isinstance(old, tuple) != isinstance(new, tuple | list):
        raise ValueError(f"{name} needs a value like {old!r}")
    return dataclasses.replace(settings, **{name: new})


def _runs(paper: ModuleType, options: argparse.Namespace) -> Iterable[records.Run]:
    split = "validation" if options.validate else "test"
    for data, model in itertools.product(options.data, options.model):
        if planned := paper.plan(data, model, options.schedule):
            settings = functools.reduce(changed, options.set, planned[0])
            for seed in options.seed or range(1 if options.validate else planned[1]):
                yield records.Run(data, model, options.schedule, seed, split, settings)


def _parser(name: str, description: str, paper: ModuleType) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--data", nargs="+", choices=paper.DATA, default=paper.DATA, help="default: all")
    add("--model", nargs="+", choices=paper.MODELS, default=paper.MODELS, help="default: all")
    add("--schedule", choices=paper.SCHEDULES, default="default")
    add("--seed", nargs="+", type=int, help="default: the cell's own seeds")
    add("--validate", action="store_true", help="score on validation data, not on test data")
    add("--set", nargs="+", default=[], metavar="NAME=VALUE", help="settings, with --validate")
    add("--records", type=Path, default=Path("output", name), help="default: %(default)s")
    add("--cache", type=Path, default=Path("output/cache"), help="default: %(default)s")
    add("--report", action="store_true", help="run nothing, and print the records' tables")
    add("--page", type=Path, help="a Markdown page whose tables are replaced")
    return parser

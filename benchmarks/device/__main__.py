"""Checks each kind of model against enumeration on this machine's device, and times the benchmark.

Run it from the repository's root. It needs no data, and on JAX no TensorFlow:

    KERAS_BACKEND=jax python -m benchmarks.device

It writes a record, and exits with 1 if a check fails. docs/guides/devices.md explains the table.
"""

import argparse
import datetime
import functools
import os
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

_STARTED = time.perf_counter()


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.device",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--records", type=Path, default=Path("output/devices"), help="default: %(default)s"
    )
    parser.add_argument("--only", nargs="+", metavar="WORD", help="the cases whose names have one")
    parser.add_argument("--report", action="store_true", help="run nothing; tabulate the records")
    parser.add_argument("--page", type=Path, help="a Markdown page whose table is to be replaced")
    options = parser.parse_args()

    from benchmarks.device import records

    failed = not options.report and run(options.records, options.only)
    print(table := records.table(options.records))
    if options.page:
        options.page.write_text(records.with_table(options.page.read_text("utf-8"), table), "utf-8")
    return int(failed)


def run(folder: Path, words: list[str] | None) -> bool:
    """Whether anything failed. The record is written after each case, so a stopped run has one."""
    import keras

    from benchmarks.device import checks, records, timing
    from benchmarks.speed.libraries import ours

    record: records.Record = {**ours.about(), "backend": keras.config.backend()}
    record |= {"cores": os.cpu_count(), "date": str(datetime.date.today()), "finished": False}
    record |= {"checks": {}, "ms": {}, "exceptions": {}}
    jobs: list[tuple[str, str, Callable[[], Any]]] = [
        *(("checks", name, check) for name, check in checks.CHECKS.items()),
        *(
            ("ms", name, functools.partial(timing.milliseconds, work))
            for name, work in timing.cases(large=record["device"] != "cpu").items()
        ),
    ]
    chosen = [job for job in jobs if any(w.lower() in job[1].lower() for w in words or [""])]
    if not chosen:
        raise SystemExit(f"--only matches none of: {'; '.join(job[1] for job in jobs)}.")
    print(f"On {record['device']}, with {record['backend']} {record['version']}", flush=True)
    for number, (part, name, job) in enumerate(chosen, 1):
        try:
            found = record[part][name] = keras.tree.map_structure(_rounded, job())
        except Exception as error:  # The other cases still say something about the device.
            traceback.print_exc()
            found = record["exceptions"][name] = f"{type(error).__name__}: {error}"[:500]
        minutes = _rounded((time.perf_counter() - _STARTED) / 60)
        path = records.write(record | {"minutes": minutes, "finished": number == len(jobs)}, folder)
        print(f"{minutes:4.1f} min  {part}  {name}: {found}", flush=True)
    print(f"Wrote {path}")
    return bool(records.failures(record))


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


if __name__ == "__main__":
    raise SystemExit(main())

"""A record for each device and backend, and the table that is made from them."""

import json
import re
from pathlib import Path
from typing import Any

from keras_rbm._utils.files import staged

Record = dict[str, Any]


def write(record: Record, folder: Path) -> Path:
    name = re.sub(r"[^a-z0-9]+", "-", f"{record['device']} {record['backend']}".lower())
    with staged(path := folder / f"{name}.json") as draft:
        Path(draft).write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", "utf-8")
    return path


def failures(record: Record) -> list[str]:
    """What raised an exception, or has an error that is not within its limit."""
    wrong = [
        f"{check}: {name}"
        for check, errors in record["checks"].items()
        for name, (error, limit) in errors.items()
        if not error <= limit
    ]
    return [*wrong, *record["exceptions"]]


def table(folder: Path) -> str:
    found = [json.loads(path.read_text("utf-8")) for path in sorted(folder.glob("*.json"))]
    if not found:
        raise SystemExit(f"{folder} holds no record. Run the command without --report first.")
    cases = dict.fromkeys(case for record in found for case in record["ms"])
    columns = [
        [
            f"{record['device']}, {record['backend']}",
            record["version"],
            str(len(record["checks"])),
            "; ".join(failures(record)) or "None",
            f"{record['minutes']:.1f}" if record["finished"] else "Cut short",
            *(f"{record['ms'][case]:.3g}" if case in record["ms"] else "" for case in cases),
        ]
        for record in found
    ]
    labels = ["", "Version", "Checks", "Failures", "Minutes in all"]
    labels += [f"{case}, ms" for case in cases]
    head, *rows = ("| " + " | ".join(row) + " |" for row in zip(labels, *columns, strict=True))
    return "\n".join([head, "|---" * (1 + len(found)) + "|", *rows])


def with_table(page: str, text: str) -> str:
    marks = r"(<!-- devices: generated -->\n).*?(<!-- devices: end -->)"
    changed, count = re.subn(marks, lambda m: f"{m[1]}{text}\n{m[2]}", page, flags=re.S)
    if not count:
        raise SystemExit("The page has no lines that mark the place of the devices' table.")
    return changed

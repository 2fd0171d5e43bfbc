"""The tables of Ding et al. (2016), beside the records."""

from pathlib import Path

from reproduction import tables
from reproduction.ding import MODELS, Model
from reproduction.ding_plan import DATA, PUBLISHED, SCHEDULES
from reproduction.records import Record

TITLES = {"mnist_basic": "MNIST-Basic", "mnist": "MNIST", "rectangles": "Rectangles"}
# Table 4, on the training rows of MNIST-Basic.
RECONSTRUCTION = {"rbm": 61631, "dropout_rbm": 65623, "wrbm": 52638}


def report(records: list[Record], folder: Path) -> str:
    parts = [_errors(tables.cell(records, data=data), data) for data in DATA]
    parts.append(_reconstruction(tables.cell(records, data="mnist_basic")))
    return "\n\n".join(filter(None, parts))


def _errors(records: list[Record], data: str) -> str:
    if not records:
        return ""
    rows = [
        _row(MODELS[model], PUBLISHED[data].get(model), runs)
        for model in MODELS
        for schedule in SCHEDULES
        if (runs := tables.cell(records, model=model, schedule=schedule))
    ]
    stand_in = any("stand_in" in record["figures"]["source"] for record in records)
    title = f"**{TITLES[data]}{', stand-in split' * stand_in}: test errors**"
    header = ["Model", "Published", "Here", "Reached", "Epochs", "Fine-tuning", *tables.COST]
    return f"{title}\n\n" + tables.table(header, rows)


def _row(kind: Model, published: int | None, runs: list[Record]) -> list[object]:
    settings = runs[0]["settings"]
    reached = "–"
    if published and not settings["rows"]:
        reached = "yes" if tables.mean(runs, "errors") <= published else "no"
    epochs = []
    if kind.treatment != "none":
        epochs.append(settings["layer_epochs"])
        if kind.family == "dbm":
            epochs.append(settings["joint_epochs"])
    epochs.append(settings["tuning_epochs"])
    tuning = "Adam, adversarial" if settings["adversarial"] else "Adam, dropout"
    tuning = "Conjugate gradient" if settings["conjugate_gradient"] else tuning
    shown = [published or "–", _count(runs), reached, " + ".join(map(str, epochs)), tuning]
    return [kind.title, *shown, *tables.cost(runs)]


def _count(runs: list[Record]) -> str:
    """A smoke run scores few rows, and must not pass for a good result."""
    suffix = f" of {runs[0]['figures']['rows']}" if runs[0]["settings"]["rows"] else ""
    return tables.summary(runs, "errors") + suffix


def _reconstruction(records: list[Record]) -> str:
    rows = [
        [MODELS[model].title, published, tables.summary(runs, "reconstruction"), schedule]
        for model, published in RECONSTRUCTION.items()
        for schedule in SCHEDULES
        if (runs := tables.cell(records, model=model, schedule=schedule))
    ]
    if not rows:
        return ""
    header = ["Model", "Published, metric unstated", "Here, sum of squares", "Schedule"]
    return "**MNIST-Basic: reconstruction error in training**\n\n" + tables.table(header, rows)

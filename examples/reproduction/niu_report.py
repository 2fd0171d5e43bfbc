"""Table I and the figures of Niu et al., from the records."""

import base64
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from reproduction import tables
from reproduction.faces import SIDE
from reproduction.niu_plan import MODELS, SCHEDULES
from reproduction.records import Record


def report(records: list[Record], folder: Path) -> str:
    """The table. The figures of the longest schedule are written beside the records."""
    rows, drawn = [], {}
    for name, model in MODELS.items():
        for schedule in SCHEDULES:
            if runs := tables.cell(records, model=name, schedule=schedule):
                figures = [
                    f"{model.published:.2f}" if model.published else "–",
                    tables.summary(runs, "accuracy", 2, 100),
                    tables.summary(runs, "auc", 3),
                    tables.summary(runs, "reconstruction", 4),
                ]
                rows.append([model.title, *figures, *tables.cost(runs)])
                if "drawn" in runs[0]["figures"]:
                    drawn[model.title] = [run["figures"]["drawn"] for run in runs]
    if drawn:
        _curves(drawn, "accuracy", "Accuracy of k-NN", "linear").savefig(folder / "accuracy.png")
        error = _curves(drawn, "reconstruction", "Mean squared reconstruction error", "log")
        error.savefig(folder / "reconstruction.png")
        _faces(drawn).savefig(folder / "faces.png", bbox_inches="tight")
    header = ["Model", "Published, %", "Here, %", "Official test AUC", "Squared error"]
    return tables.table([*header, *tables.COST], rows)


def _curves(drawn: dict[str, list[Record]], name: str, label: str, scale: str) -> Figure:
    figure = Figure(figsize=(5.5, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel="Epoch", ylabel=label, yscale=scale)
    for title, runs in drawn.items():
        values = np.array([run[name] for run in runs])
        axes.plot(runs[0]["epoch"], values.mean(axis=0), ".-", label=title)
        axes.fill_between(runs[0]["epoch"], values.min(axis=0), values.max(axis=0), alpha=0.2)
    figure.legend(loc="outside upper center", ncols=3, fontsize="small")
    return figure


def _faces(drawn: dict[str, list[Record]]) -> Figure:
    figure = Figure(figsize=(6.5, 0.2 + 0.65 * len(drawn)), layout="constrained")
    for axes, (title, runs) in zip(
        figure.subplots(len(drawn), squeeze=False).flat, drawn.items(), strict=True
    ):
        images = np.frombuffer(base64.b64decode(runs[0]["faces"]), "uint8")
        axes.imshow(np.hstack(images.reshape(-1, SIDE, SIDE)), cmap="gray", vmin=0, vmax=255)
        axes.set(xticks=[], yticks=[])
        axes.set_ylabel(title, rotation=0, ha="right", va="center", fontsize="small")
    return figure

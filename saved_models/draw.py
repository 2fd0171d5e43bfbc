"""Draws the README's picture: samples of the saved models, from chains that start at noise.

python saved_models/draw.py
"""

from pathlib import Path

from matplotlib.figure import Figure

import keras_rbm as kr

FOLDER = Path(__file__).parent
TITLES = {"rbm": "RBM, 784-500", "dbm": "DBM, 784-500-1000"}
ROWS, COLUMNS = 4, 16


def main() -> None:
    figure = Figure(figsize=(8, 2.3 * len(TITLES)), layout="constrained")
    panels = figure.subplots(len(TITLES), squeeze=False).flat
    for axes, (name, title) in zip(panels, TITLES.items(), strict=True):
        model = kr.load_model(FOLDER / f"mnist_{name}.keras")
        kr.plots.samples(model, ROWS * COLUMNS, steps=10_000, seed=0, columns=COLUMNS, ax=axes)
        axes.set_title(title)
    figure.savefig(FOLDER / "samples.png", dpi=100)


if __name__ == "__main__":
    main()

"""Draws the README's picture: samples of the saved models, from chains that start at noise.

python saved_models/draw.py
"""

from pathlib import Path

import keras
import numpy as np
from matplotlib.figure import Figure

import keras_rbm  # noqa: F401

FOLDER = Path(__file__).parent
TITLES = {"rbm": "RBM, 784-500", "dbm": "DBM, 784-500-1000"}
ROWS, COLUMNS = 4, 16


def main() -> None:
    figure = Figure(figsize=(8, 2.3 * len(TITLES)), layout="constrained")
    panels = figure.subplots(len(TITLES), squeeze=False).flat
    for axes, (name, title) in zip(panels, TITLES.items(), strict=True):
        model = keras.saving.load_model(FOLDER / f"mnist_{name}.keras")
        samples = model.sample(ROWS * COLUMNS, steps=10_000, seed=0)
        mosaic = np.block([list(row) for row in np.split(samples, ROWS)])
        axes.imshow(mosaic, cmap="gray", interpolation="nearest")
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig(FOLDER / "samples.png", dpi=100)


if __name__ == "__main__":
    main()

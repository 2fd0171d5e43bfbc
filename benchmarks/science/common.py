"""What the benchmarks on scientific data share. Each is run from the repository's root."""

import argparse
import json
import os
from pathlib import Path

import keras


def parser(description: str) -> argparse.ArgumentParser:
    found = argparse.ArgumentParser(description=description.splitlines()[0])
    found.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    found.add_argument("--validate", action="store_true", help="score rows of the training set")
    return found


def path(name: str) -> Path:
    if "KERAS_RBM_DATA" not in os.environ:
        raise SystemExit("Set KERAS_RBM_DATA to the data folder; see docs/guides/datasets.md.")
    return Path(os.environ["KERAS_RBM_DATA"]) / name


def fitted(model: keras.Model, x: object, epochs: int) -> keras.Model:
    model.compile()
    model.fit(x, epochs=epochs, verbose=0)
    return model


def show(**figures: object) -> None:
    rounded = json.loads(
        json.dumps(figures, default=float), parse_float=lambda x: round(float(x), 4)
    )
    print(json.dumps(rounded), flush=True)

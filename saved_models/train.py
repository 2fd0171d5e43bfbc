"""Trains a model of this folder on MNIST's 60,000 training images.

    python saved_models/train.py rbm    # or dbm, or classifier

An interrupted run goes on from its backup in output/.
"""

import argparse
import sys
import time
from pathlib import Path

import keras
import numpy as np

import keras_rbm as kr

FOLDER = Path(__file__).parent
sys.path.insert(0, str(FOLDER.parent / "examples"))

from reproduction import splits  # noqa: E402

DRAWS = 10  # Binarisations of each image in one epoch.


def binarised() -> np.ndarray:
    """Pixels that are on with the probability of their grey level."""
    grey, rng = splits.arrays("mnist", "train")[0], np.random.default_rng(0)
    draws = [grey > rng.random(grey.shape, "float32") for _ in range(DRAWS)]
    return np.concatenate(draws).reshape(-1, 28, 28)


def resumable(name: str) -> dict[str, object]:
    return {"callbacks": [keras.callbacks.BackupAndRestore(f"output/backup_{name}")], "verbose": 2}


def rbm() -> keras.Model:
    model = kr.RBM(500, sampler=kr.samplers.PersistentCD(5), seed=0)
    model.compile()
    model.fit(binarised(), epochs=10, **resumable("rbm"))
    return model


def dbm() -> keras.Model:
    model = kr.DBM([500, 1000], sampler=kr.samplers.PersistentCD(3), mean_field_steps=5, seed=0)
    model.compile()
    model.fit(binarised(), epochs=5, **resumable("dbm"))
    return model


def classifier() -> keras.Model:
    x, y = splits.arrays("mnist", "train")
    dbn = kr.DBN([1000, 1000], propagate="means", sampler="pcd", seed=0)
    dbn.compile()
    dbn.fit(x.reshape(-1, 28, 28), batch_size=250, epochs_per_layer=15, **resumable("dbn"))
    model = dbn.to_classifier(10, dropout=0.1)
    kr.fine_tuning.fine_tune(model, x, y, epochs=30, **resumable("classifier"))
    return model


MODELS = {"rbm": rbm, "dbm": dbm, "classifier": classifier}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--folder", type=Path, default=Path("output"), help="default: output")
    options = parser.parse_args()
    start, path = time.process_time(), options.folder / f"mnist_{options.model}.keras"
    options.folder.mkdir(parents=True, exist_ok=True)
    MODELS[options.model]().save(path)
    # The optimiser's state would double the file.
    keras.saving.load_model(path, compile=False).save(path)
    print(f"Wrote {path} after {(time.process_time() - start) / 60:.1f} CPU minutes.")


if __name__ == "__main__":
    main()

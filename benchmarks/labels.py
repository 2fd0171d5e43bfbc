"""What depth, labels and weight uncertainty are worth on MNIST.

Reads the folder that KERAS_RBM_DATA names. Prints one line of JSON for each case and seed:

    python -m benchmarks.labels [CASE ...] [--seeds 1] [--validate]
"""

import argparse
import gzip
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import scipy.optimize
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

import keras_rbm as kr
from benchmarks.likelihood import path

TRAINING_ROWS = 50_000


class Rows(NamedTuple):
    x: np.ndarray
    y: np.ndarray

    def part(self, start: int | None, end: int | None) -> "Rows":
        return Rows(self.x[start:end], self.y[start:end])

    def binarised(self) -> "Rows":
        return Rows(self.x > np.random.default_rng(0).random(self.x.shape, "float32"), self.y)


class Data(NamedTuple):
    train: Rows
    validation: Rows
    scored: Rows


def mnist(split: str) -> Rows:
    def read(name: str, header: int) -> np.ndarray:
        file = path(f"mnist/{split}-{name}-ubyte.gz")
        return np.frombuffer(gzip.decompress(file.read_bytes()), "uint8", offset=header)

    return Rows(read("images-idx3", 16).reshape(-1, 784) / np.float32(255), read("labels-idx1", 8))


def fitted(model: keras.Model, *data: np.ndarray, epochs: int, rate: float = 0.01) -> keras.Model:
    model.compile(kr.optimizers.DecayingRMSprop(rate))
    model.fit(*data, epochs=epochs, verbose=0)
    return model


def probe(model: keras.Model, known: Rows, scored: Rows) -> float:
    """The accuracy of scikit-learn's default logistic regression on the model's output."""
    regression = LogisticRegression(max_iter=1000).fit(model.predict(known.x), known.y)
    return float(regression.score(model.predict(scored.x), scored.y))


def depth(data: Data, seed: int) -> dict[str, float]:
    train, scored, figures = data.train.binarised(), data.scored.binarised(), {}
    for name, model in {
        "rbm": kr.RBM(200, seed=seed),
        "dbm": kr.DBM([200, 200], seed=seed),
    }.items():
        estimate = fitted(model, train.x, epochs=13).log_likelihood(scored.x, verbose=0)
        figures |= {
            f"{name}_log_likelihood": estimate.value,
            f"{name}_stderr": estimate.stderr,
            f"{name}_probe": probe(model, train.part(0, 3000), scored),
            f"{name}_spread": float(model.predict(scored.x).std(axis=0).mean()),
        }
    return figures


def saved_dbm(data: Data, seed: int) -> dict[str, float]:
    dbm = kr.load_model(Path(__file__).parents[1] / "saved_models/mnist_dbm.keras")
    return {"probe": probe(dbm, data.train, data.scored)}


def errors(model: keras.Model, data: Data) -> dict[str, float]:
    return {
        name: float(np.mean(model.predict(x).argmax(axis=1) != y))
        for name, (x, y) in {"validation_error": data.validation, "error": data.scored}.items()
    }


def hybrid(data: Data, seed: int) -> dict[str, float]:
    model = kr.ClassRBM(1500, 10, seed=seed)
    return errors(fitted(model, *data.train, epochs=30, rate=0.02), data)


def few_labels(data: Data, seed: int) -> dict[str, float]:
    x, y = data.train
    model = kr.ClassRBM(1000, 10, generative_weight=0.3, seed=seed)
    known = np.where(np.arange(len(y)) < 800, y.astype(int), -1)
    return errors(fitted(model, x, known, epochs=12), data)


def uncertain(data: Data, seed: int) -> dict[str, float]:
    rbm = kr.RBM(500, weight_uncertainty=kr.WeightUncertainty(prior_scale=0.3), seed=seed)
    fitted(rbm, data.train.x, epochs=8)
    fixed, drawn = (rbm.to_classifier(10, dropout=0.1, uncertain=each) for each in (False, True))
    for classifier in (fixed, drawn):
        kr.fine_tuning.fine_tune(classifier, *data.train.part(0, 1000), seed=seed, verbose=0)

    def loss(rows: Rows) -> Callable[[float], float]:
        logits = np.log(fixed.predict(rows.x, 1000, verbose=0).astype("float64"))
        return lambda temperature: log_loss(rows.y, softmax(logits / temperature, axis=1))

    best = scipy.optimize.minimize_scalar(loss(data.validation), bounds=(0.2, 5)).x
    (x, y), (mean, spread) = data.scored, drawn.predict_spread(data.scored.x)
    figures = {
        "fixed_log_loss": loss(data.scored)(1),
        "fixed_log_loss_with_temperature": loss(data.scored)(best),
        "uncertain_log_loss": log_loss(y, mean),
        "fixed_error": float(np.mean(fixed.predict(x, 1000, verbose=0).argmax(axis=1) != y)),
        "uncertain_error": float(np.mean(mean.argmax(axis=1) != y)),
    }
    strange = {
        "permuted": x[:, np.random.default_rng(0).permutation(784)],
        "inverted": 1 - x,
        "rotated": np.rot90(x.reshape(-1, 28, 28), axes=(1, 2)).reshape(-1, 784),
    }
    for name, rows in strange.items():
        scores = np.concatenate([spread, drawn.predict_spread(rows)[1]]).mean(axis=1)
        figures[f"{name}_auroc"] = roc_auc_score(np.arange(len(scores)) >= len(x), scores)
    return figures


CASES = {case.__name__: case for case in (depth, saved_dbm, hybrid, few_labels, uncertain)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--validate", action="store_true", help="score the validation rows")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown cases: {sorted(unknown)}")
    whole = mnist("train")
    train, validation = whole.part(None, TRAINING_ROWS), whole.part(TRAINING_ROWS, None)
    data = Data(train, validation, validation if options.validate else mnist("t10k"))
    for case in options.cases or CASES:
        for seed in range(options.seeds):
            start = time.perf_counter()
            figures = {name: round(value, 4) for name, value in CASES[case](data, seed).items()}
            run = {"case": case, "seed": seed, "seconds": round(time.perf_counter() - start)}
            print(json.dumps(run | figures), flush=True)


if __name__ == "__main__":
    main()

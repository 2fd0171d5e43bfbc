"""Pickles a fitted object of each public kind, with what it should give in every later release.

Unlike a `.keras` file, a pickle holds module paths and attribute names. Files that exist are left
alone: a released fixture is never made again.

    python saved_models/pickles.py RELEASE
"""

import json
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np

import keras_rbm as kr

FOLDER = Path(__file__).parent / "fixtures"
X = np.random.default_rng(0).integers(2, size=(40, 3)).repeat(2, axis=1).astype("float32")
PCD = kr.samplers.PersistentCD(chains=4)
SMALL = {"hidden_layer_sizes": (3,), "pretrain_epochs": 2, "epochs": 20, "random_state": 0}


def fitted(model: keras.Model) -> keras.Model:
    model.compile()
    model.fit(X, epochs=10, batch_size=10, verbose=0)
    return model


def adapted(layer: keras.Layer) -> keras.Layer:
    layer.adapt(X)
    return layer


def arguments() -> list[dict[str, Any]]:
    """Every unit type, sampler and optimiser, as arguments of `RBM` and of `compile`."""
    units, samplers, optimizers = kr.units, kr.samplers, kr.optimizers
    columns = [(units.Gaussian(0.5), 2), units.Categorical(3), ("bernoulli", 3)]
    return [
        {
            "visible": units.Mixed(columns),
            "hidden": units.Spin(),
            "sampler": samplers.FastPersistentCD(2, chains=4, rate=0.1),
            "optimizer": optimizers.DecayingRMSprop(0.02),
        },
        {
            "visible": units.Gaussian(),
            "hidden": units.SpikeSlab(2, precision=2.0),
            "sampler": samplers.ParallelTempering(3, chains=4),
            "weight_uncertainty": kr.WeightUncertainty(0.01, prior_scale=1.0, rows=40),
            "optimizer": optimizers.ImprovedCD(0.02),
        },
        {
            "visible": units.TruncatedGaussian(2.0, learn_scale=True),
            "hidden": units.Categorical(2),
            "sampler": samplers.TrajectoryTempering(2, chains=4),
            "optimizer": optimizers.RotatedRMSprop(rank=2),
        },
        {"visible": units.Bernoulli(), "sampler": samplers.ContrastiveDivergence(2)},
        {"visible": units.Categorical(), "sampler": PCD},
    ]


def results() -> dict[str, Any]:
    rbm = fitted(kr.RBM(3, sampler=PCD, seed=0))
    return {
        "estimate": rbm.log_likelihood(X),
        "comparison": kr.diagnostics.compare(X[:20], X[20:]),
        "report": kr.diagnostics.diagnose(rbm, X, steps=50, seed=0),
        "history": rbm.history,
        "callbacks": [kr.callbacks.LogLikelihood(X, every=2), kr.callbacks.TensorBoardImages()],
    }


OBJECTS: dict[str, Callable[[], Any]] = {
    "rbm": lambda: fitted(kr.RBM(3, sampler=PCD, seed=0)),
    "dbn": lambda: fitted(kr.DBN([3, 2], visible="gaussian", seed=0)),
    "dbm": lambda: fitted(kr.DBM([3, 2], sampler=PCD, seed=0)),
    "wssdbm": lambda: fitted(kr.presets.wssdbm([3, 2], spikes=3, sampler=PCD, seed=0)),
    "rbm_layer": lambda: adapted(kr.layers.RBMLayer(3, sampler=PCD, seed=0)),
    "dbm_layer": lambda: adapted(kr.layers.DBMLayer([3, 2], sampler=PCD, seed=0)),
    "transformer": lambda: kr.sklearn.RBMTransformer(3, n_iter=5, random_state=0).fit(X),
    "classifier": lambda: kr.sklearn.DBNClassifier(**SMALL).fit(X, X[:, 0]),
    "regressor": lambda: kr.sklearn.DBNRegressor(**SMALL).fit(X, X[:, 0]),
    "arguments": arguments,
    "results": results,
}


def outputs(found: Any) -> Any:
    """What an object gives, as numbers or as a config."""
    if isinstance(found, list):
        return [{k: keras.saving.serialize_keras_object(v) for k, v in d.items()} for d in found]
    if isinstance(found, dict):
        comparisons = (found[name].pair_correlation for name in ("comparison", "report"))
        return [found["estimate"].value, *comparisons, *found["history"].history["loss"]]
    if isinstance(found, keras.Layer):
        return keras.ops.convert_to_numpy(found(X[:4])).tolist()
    method = next(
        name for name in ("transform", "predict_proba", "predict") if hasattr(found, name)
    )
    return getattr(found, method)(X[:4]).tolist()


def main(release: str) -> None:
    for name, make in OBJECTS.items():
        path = FOLDER / f"pickle_{release}_{name}.pkl"
        if not path.exists():
            made = make()
            path.write_bytes(pickle.dumps(made))
            path.with_suffix(".json").write_text(json.dumps(outputs(made)) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Writes the small models that every later release has to open, with what they should give.

Files that exist are left alone: a released fixture is never made again.
"""

import json
from pathlib import Path

import keras
import numpy as np
import pandas as pd

import keras_rbm as kr

FOLDER = Path(__file__).parent / "fixtures"


def hybrid(layer: keras.Layer) -> keras.Model:
    model = keras.Sequential([keras.Input((6,)), layer, keras.layers.Dense(1, "sigmoid")])
    model.compile("adam", "binary_crossentropy")
    return model


PCD = kr.samplers.PersistentCD(chains=4)
PT = kr.samplers.ParallelTempering(3, chains=4)
PRIOR = kr.WeightUncertainty(prior_scale=1.0)
POTTS = kr.units.Categorical(3)
MIXED = kr.units.Mixed([("gaussian", 2), "categorical", ("bernoulli", 3)])
MODELS = {
    "rbm_cd": lambda: kr.RBM(3, sampler="cd", centered=False),
    "rbm_pcd": lambda: kr.RBM(3, sampler=PCD),
    "rbm_fpcd": lambda: kr.RBM(3, sampler=kr.samplers.FastPersistentCD(chains=4)),
    "rbm_pt": lambda: kr.RBM(3, sampler=PT),
    "trajectory": lambda: kr.RBM(3, sampler=kr.samplers.TrajectoryTempering(2, chains=4)),
    "gaussian": lambda: kr.RBM(3, visible="gaussian", hidden="truncated_gaussian", sampler=PCD),
    "spike_slab": lambda: kr.RBM(3, visible="gaussian", hidden=kr.units.SpikeSlab(2), sampler=PCD),
    "uncertain": lambda: kr.RBM(3, weight_uncertainty=PRIOR, sampler=PCD),
    "dropout": lambda: kr.RBM(3, dropout=0.5),
    "dbn": lambda: kr.DBN([3, 2], sampler=PCD),
    "dbm": lambda: kr.DBM([3, 2], sampler=PT),
    "spc_grbm": lambda: kr.presets.spc_grbm(3),
    "wssdbm": lambda: kr.presets.wssdbm([3, 2], spikes=3, sampler=PCD),
    "potts": lambda: kr.DBN([2, 2], visible="categorical", hidden=[POTTS, "spin"], sampler=PCD),
    "mixed": lambda: kr.RBM(3, visible=MIXED, allow_missing=True, missing_steps=2, sampler=PCD),
    "masked": lambda: kr.RBM(3, kernel_mask=np.tri(6, 3), sparsity_target=0.2, sampler=PCD),
    "hybrid": lambda: hybrid(kr.layers.RBMLayer(3, generative_weight=0.5, sampler="cd")),
    "hybrid_dbm": lambda: hybrid(kr.layers.DBMLayer([3, 2], generative_weight=0.5, sampler=PCD)),
    "named": lambda: kr.RBM(3, sampler="cd"),
}


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    x = np.random.default_rng(0).integers(2, size=(40, 3)).repeat(2, axis=1).astype("float32")
    for name, make in MODELS.items():
        version, rows = (2, pd.DataFrame(x, columns=list("abcdef"))) if name == "named" else (1, x)
        path = FOLDER / f"format{version}_{name}.keras"
        if path.exists():
            continue
        keras.utils.set_random_seed(0)
        model = make()
        if not model.compiled:
            model.compile()
        model.fit(rows, x[:, 0], epochs=30, batch_size=10, verbose=0)
        model.save(path)
        expected = {
            "x": x[:4].tolist(),
            "predict": model.predict(x[:4], verbose=0).tolist(),
            "weight_sums": [
                {w.name: float(np.sum(w.numpy(), dtype="float64")) for w in layer.weights}
                for layer in model.layers
            ],
            "iterations": int(model.optimizer.iterations.numpy()),
        }
        path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()

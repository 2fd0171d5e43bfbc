"""Checks that need a process with two replicas. `test_replicas` runs them, by name."""

import json
import os
import sys

import keras
import numpy as np
import pytest

import keras_rbm as kr
from examples import distributed
from tests.support import array, assert_exact_step, assert_same, compiled, patterns, whole_state
from tests.tables import BIT, Table

X = patterns(201)
ON_JAX = keras.config.backend() == "jax"


def on_each_replica(variable):
    if ON_JAX:
        return [np.array(shard.data) for shard in variable.value.addressable_shards]
    import tensorflow as tf

    values = tf.function(STRATEGY.run, autograph=False)(lambda: tf.identity(variable.value)[None])
    return list(array(STRATEGY.gather(values, axis=0)))


def assert_replicas_agree(model):
    shared = [w for w in model.weights if w.trainable or w.name.endswith(("mean", "shift"))]
    for weight in shared:
        first, second = on_each_replica(weight)
        np.testing.assert_array_equal(first, second, weight.name)


def gradient():
    """The replicas get unequal weights, and the second a row of padding."""
    table, sampler = Table.random([BIT] * 4, [BIT] * 2), kr.samplers.PersistentCD(30, chains=50_000)
    with STRATEGY.scope():
        rbm = kr.RBM.from_parameters(**table.parameters[0], sampler=sampler, centered=False, seed=0)
        assert_exact_step(rbm, table, table.rows[:13:2], [5, 1, 0, 2, 30, 1, 9])


def training():
    with STRATEGY.scope():
        rbm = compiled(8)  # With four units, some seeds end in a poorer optimum.
    history = rbm.fit(X, epochs=60, batch_size=25, validation_data=X[:33], verbose=0).history
    assert_replicas_agree(rbm)
    (chains,) = (weight for weight in rbm.weights if weight.name == "chains_0")
    first, second = np.split(array(chains), 2) if ON_JAX else on_each_replica(chains)
    assert np.isin([first, second], (0, 1)).all()
    assert (first != second).mean() > 0.1

    if IS_CHIEF:  # Saving must not wait for the other worker.
        rbm.save(os.path.join(FOLDER, "rbm.keras"))
        last = {name: values[-1] for name, values in history.items()}
        print(json.dumps(last))


def fault():
    """A bad row reaches the second replica alone."""
    spoilt = X[:20].copy()
    spoilt[-1, 3] = 7

    class Batches(keras.utils.PyDataset):
        def __len__(self):
            return 2

        def __getitem__(self, index):
            return spoilt if index and armed else X[:20]

    with STRATEGY.scope():
        rbm, armed = compiled(optimizer="adam"), False
    rbm.fit(Batches(), shuffle=False, verbose=0)
    states, armed = [], True
    keep = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: states.append(whole_state(keep.model))
    )
    with pytest.raises(ValueError, match="from 0 to 7"):
        rbm.fit(Batches(), shuffle=False, verbose=0, callbacks=[keep])
    assert_same(states[0], whole_state(rbm))
    assert_replicas_agree(rbm)


def misuse():
    with STRATEGY.scope(), pytest.raises(ValueError, match="not made under this strategy"):
        OUTSIDER.fit(X)


def families():
    import tensorflow as tf

    # Unseeded, so each worker has an order of its own.
    stream = tf.data.Dataset.from_tensor_slices(X + 0.1 * X.cumsum(0)).shuffle(201).batch(25)
    with STRATEGY.scope():
        deep = kr.DBM([3, 2], sampler="pt", weight_uncertainty=True, mean_field_steps=3)
        cases = [
            (kr.DBN([3, 2], dropout=0.5, dtype="mixed_bfloat16"), X),
            (kr.RBM(3, sampler="trajectory", allow_missing=True), np.where(X[::-1], np.nan, X)),
            (kr.RBM(3, visible="gaussian", sampler="fpcd"), stream),
            (deep, X),
        ]
    deep.pretrain(X, verbose=0)
    with STRATEGY.scope():
        eager = kr.RBM(2, sampler=kr.samplers.FastPersistentCD(chains=5))
        eager.layer.adapt(X)
    eager.compile(jit_compile=False)
    eager.train_on_batch(X[:1])
    if not ON_JAX:  # The second replica had no row to learn from.
        (fast,) = (weight for weight in eager.weights if weight.name == "fast_kernel_0")
        assert [bool(each.any()) for each in on_each_replica(fast)] == [True, False]
    for model, x in cases:
        model.compile()
        logs = model.fit(x, epochs=2, validation_data=x, verbose=0).history
        assert np.isfinite(list(logs.values())).all()
        assert_replicas_agree(model)
        assert np.isfinite(model.sample(3, steps=2)).all()


if __name__ == "__main__":
    FOLDER, checks, engine, index, *hosts = sys.argv[1:]
    IS_CHIEF = index == "0"
    engines = {
        "mirrored": distributed.mirrored,
        "workers": lambda: distributed.workers(hosts, int(index)),
        "jax": distributed.data_parallel,
    }
    STRATEGY = engines[engine]()
    OUTSIDER = compiled()
    for name in checks.split(","):
        globals()[name]()

"""What gets compiled, how often, and for which device."""

import keras
import numpy as np
import pytest

import keras_rbm as kr
from keras_rbm import backend, padding
from keras_rbm.training import runs
from tests.oracle import Oracle
from tests.support import compiled, patterns, rbm_of

HAS_GPU = any(name.startswith("gpu") for name in keras.distribution.list_devices())


def test_sizes_are_few_and_waste_little():
    sizes = np.array([padding.size(rows) for rows in range(1, 10_001)])
    waste = sizes / np.arange(1, 10_001)
    assert waste.min() == 1
    assert waste[64:].max() <= 1.25
    assert len(set(sizes)) < 60
    assert sizes[[99, 127, 999]].tolist() == [100, 128, 1000]


@pytest.fixture
def programs(monkeypatch):
    """The shapes of the runs that the compiled loops are given."""
    shapes, stack = set(), runs.take

    def take(batches, steps):
        found = stack(batches, steps)
        shapes.update(run.x.shape for run in found)
        return found

    monkeypatch.setattr(runs, "take", take)
    return shapes


@pytest.mark.core
def test_new_numbers_of_rows_need_no_new_step(programs, monkeypatch, tf):
    rbm, traces = compiled(), []
    step = rbm._train_on
    monkeypatch.setattr(rbm, "_train_on", lambda data: traces.append(1) or step(data))
    for rows in (7, 60, 230, 3350):
        rbm.fit(patterns(rows), verbose=0)
    rbm.fit(tf.data.Dataset.from_tensor_slices(patterns(3350)).batch(100), verbose=0)
    rbm.fit((patterns(rows) for rows in (100, 3, 99)), verbose=0)
    assert (len(traces), programs) == (1, {(32, 100, 12)})
    for rows in range(17, 33):
        rbm.train_on_batch(patterns(rows))
    rbm.fit(patterns(5), verbose=0)
    assert len(traces) <= len(programs) == 2


def test_large_batches_are_not_stacked_high():
    batches = (np.full((2, 2**20), number, "float32") for number in range(3))
    found = runs.take(((x, None, np.ones(2)) for x in batches), 32)
    assert [(run.length, run.x[:, 0, 0].tolist()) for run in found] == [(2, [0, 1]), (1, [2, 2])]


@pytest.mark.skipif(not backend.IS_JAX, reason="only JAX reports each compilation")
def test_new_numbers_of_rows_compile_no_method_again():
    import jax

    rbm, events = rbm_of(Oracle.random((12, 3))), []
    rbm.layer.adapt(patterns(10))

    def use(rows):
        x = patterns(rows)
        for method in (rbm.predict, rbm.reconstruct, rbm.free_energy, rbm.pseudo_likelihood):
            assert len(method(x)) == rows
        for drawn in (rbm.sample(rows, steps=rows), rbm.sample(start=x), rbm.impute(x, steps=rows)):
            assert drawn.shape == x.shape
        for method in ("ais", "reverse_ais", "raise"):
            rbm.log_likelihood(x, method, steps=rows, runs=rows)

    def listen(name, seconds, **details):
        events.append(name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        use(41)
        assert events
        events.clear()
        for rows in (33, 50, 64):
            use(rows)
        assert not [name for name in events if "backend_compile" in name]
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


@pytest.mark.parametrize("sampler", ["cd", "pcd"])
def test_padding_leaves_a_step_as_it_is(sampler):
    """Of the same 10 rows, one model gets a batch of 10 and the other one of 100."""
    x, found = 1e20 * np.eye(4)[0] + patterns(10, 4), []
    for batch_size in (10, 100):
        rbm = compiled(optimizer="sgd", sampler=sampler, visible="gaussian")
        with pytest.warns(UserWarning, match="vary too little"):
            logs = rbm.fit(x, batch_size=batch_size, verbose=0).history
        found.append([rbm.get_parameters()["kernel"], logs["loss"]])
    for a, b in zip(*found, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-6)


@pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
@pytest.mark.core
@pytest.mark.parametrize(("kind", "units"), [(kr.RBM, 4), (kr.DBN, [4, 3]), (kr.DBM, [4, 3])])
def test_the_step_runs_on_the_gpu(kind, units):
    model, x, places = kind(units, seed=0), patterns(200), []
    model.compile()
    model.fit(x, epochs=100, verbose=0)
    execute = model.train_function

    def watched(*arguments):
        result = execute(*arguments)
        loss = (result[0] if backend.IS_JAX else result)["loss"]
        places.append(loss.device.platform if backend.IS_JAX else loss.backing_device.lower())
        return result

    model.train_function = watched
    model.fit(x, epochs=100, verbose=0)
    assert places
    assert all("gpu" in place for place in places)
    assert np.mean((model.reconstruct(x) - x) ** 2) < 0.9 * x.var(axis=0).mean()

"""What gets compiled, and how often."""

import gc
import weakref

import keras
import numpy as np
import pytest

from keras_rbm import backend
from keras_rbm.backend import padding
from keras_rbm.data.batch import Batch
from keras_rbm.training import executions
from tests.oracle import Oracle
from tests.support import compiled, patterns, rbm_of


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
    shapes, stack = set(), executions.runs

    def runs(*arguments):
        for run in stack(*arguments):
            shapes.add(run.batches[0].shape)
            yield run

    monkeypatch.setattr(executions, "runs", runs)
    return shapes


@pytest.mark.both
def test_new_numbers_of_rows_need_no_new_step(programs, monkeypatch, tf):
    rbm, traces = compiled(), []
    step = rbm._trainer.train_on
    monkeypatch.setattr(rbm._trainer, "train_on", lambda data: traces.append(1) or step(data))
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
    found = executions.runs((Batch(x, None, np.ones(2)) for x in batches), 32, 1.0)
    firsts = [(run.length, run.batches[0][:, 0, 0].tolist()) for run in found]
    assert firsts == [(2, [0, 1]), (1, [2, 0])]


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


@pytest.mark.core
@pytest.mark.skipif(backend.IS_JAX, reason="JAX frees a program with its model")
def test_models_share_a_program_if_and_only_if_they_compute_the_same():
    from tensorflow.python.eager import context

    def fit(**options):
        before = set(context.context().list_function_names())
        rbm = compiled(5, **options)
        rbm.fit(patterns(100), epochs=3, verbose=0)
        added = set(context.context().list_function_names()) - before
        return rbm, {name for name in added if name.startswith("keras_rbm_")}

    first, programs = fit(kernel_regularizer=keras.regularizers.L2(0.123))
    kernel, gone = first.get_parameters()["kernel"], weakref.ref(first.weights[1].value)
    assert programs
    del first
    gc.collect()
    assert gone() is None
    for seed in (1, 0):
        again, programs = fit(kernel_regularizer=keras.regularizers.L2(0.123), seed=seed)
        assert not programs
        assert np.array_equal(again.get_parameters()["kernel"], kernel) == (seed == 0)
    other, programs = fit(kernel_regularizer=keras.regularizers.L2(12.3))
    assert programs
    assert not np.allclose(other.get_parameters()["kernel"], kernel, atol=1e-3)

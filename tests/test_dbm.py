import keras
import numpy as np
import pytest
from scipy.special import entr, expit
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import keras_rbm as kr
from keras_rbm import backend
from keras_rbm.core import objective
from keras_rbm.layers import parameters
from keras_rbm.models import pretraining
from tests.oracle import Oracle, all_states, frequencies, total_variation
from tests.support import array, assert_same, patterns, tensor, trained

SIZES = [(3, 3, 2), (3, 2, 2, 2)]


def dbm_of(oracle, **options):
    return kr.DBM.from_parameters(oracle.parameters(), seed=0, **options)


def mean_field(oracle, x, sweeps=200):
    """The means of every layer, and the bound on log p(x) that they give."""
    means = [x, *(np.tile(expit(bias), (len(x), 1)) for bias in oracle.biases[1:])]
    for _ in range(sweeps):
        for i in range(1, len(means)):
            above = means[i + 1] @ oracle.kernels[i].T if i + 1 < len(means) else 0
            means[i] = expit(means[i - 1] @ oracle.kernels[i - 1] + above + oracle.biases[i])
    bound = sum(mean @ bias for mean, bias in zip(means, oracle.biases, strict=True))
    for lower, kernel, upper in zip(means, oracle.kernels, means[1:], strict=False):
        bound += (lower @ kernel * upper + entr(upper) + entr(1 - upper)).sum(1)
    return means, bound - oracle.log_z


@pytest.mark.parametrize("sizes", SIZES)
def test_the_bound_rises_with_each_sweep_and_stays_below_the_exact_value(sizes):
    oracle, x, last = Oracle.random(sizes, scale=2.0), all_states(3), -np.inf
    for steps in (1, 2, 3, 12):
        dbm = dbm_of(oracle, mean_field_steps=steps, mean_field_tolerance=0)
        found, (means, bound) = dbm.log_likelihood(x), mean_field(oracle, x, steps)
        np.testing.assert_allclose(dbm.predict(x), means[-1], atol=1e-5)
        np.testing.assert_allclose(found.per_row, bound, atol=1e-4)
        assert np.all(last - 1e-5 <= found.per_row)
        last = found.per_row
    assert found.is_bound
    assert np.all(last < oracle.log_probability(x))
    assert dbm.log_partition("ais", steps=300).value == pytest.approx(oracle.log_z, abs=0.05)


def test_each_row_stops_when_it_has_converged():
    oracle, x = Oracle.random((3, 3, 2), scale=2.0), all_states(3)
    loose, tight = (
        dbm_of(oracle, mean_field_steps=40, mean_field_tolerance=t) for t in (0.1, 1e-6)
    )
    converged = mean_field(oracle, x)[0][-1]
    np.testing.assert_allclose(tight.predict(x), converged, atol=1e-5)
    assert 1e-4 < abs(loose.predict(x) - converged).max() < 0.1
    np.testing.assert_allclose(loose.predict(x, batch_size=1), loose.predict(x), atol=1e-6)


@pytest.mark.core
@pytest.mark.parametrize("sizes", SIZES)
def test_a_step_contrasts_mean_field_with_the_models_own_statistics(sizes):
    oracle, x = Oracle.random(sizes), all_states(3)[[1, 2, 7]]
    sampler = kr.samplers.PersistentCD(50, chains=50_000)
    dbm = dbm_of(oracle, sampler=sampler, centered=False, mean_field_tolerance=1e-5)
    dbm.compile(keras.optimizers.SGD(1.0))
    dbm.fit(x, verbose=0)
    after, data, model = Oracle.of(dbm), mean_field(oracle, x)[0], oracle.layers
    for i, bias in enumerate(oracle.biases):
        gradient = data[i].mean(0) - oracle.joint @ model[i]
        np.testing.assert_allclose(after.biases[i] - bias, gradient, atol=0.01)
    for i, kernel in enumerate(oracle.kernels):
        gradient = data[i].T @ data[i + 1] / 3 - model[i].T * oracle.joint @ model[i + 1]
        np.testing.assert_allclose(after.kernels[i] - kernel, gradient, atol=0.01)


def test_the_dependence_term_is_what_summing_out_the_top_layer_adds_to_the_bound():
    oracle, x = Oracle.random((3, 3, 2), scale=1.5), all_states(3)[[5]]
    _, first, top = mean_field(oracle, x)[0]
    states = all_states(3)
    law = np.prod(np.where(states, first, 1 - first), axis=1)
    fields = states @ oracle.kernels[1] + oracle.biases[2]
    gain = law @ np.logaddexp(0, fields).sum(1) + np.log(1 - top).sum()
    slope = states.T * law @ expit(fields) - first.T @ top

    dbm = dbm_of(oracle, mean_field_steps=100, mean_field_tolerance=0)
    machine, inference = dbm.layer.store.stage()
    rows = tensor(np.repeat(x, 100_000, axis=0))
    phases = objective.Phases(rows, None, inference.infer(machine, rows, True), (), None)

    def term(kernels):
        below, above = machine.couplings
        changed = machine.replace(couplings=(below, above.bind(kernel=kernels[0])))
        return objective.dependence(changed, phases, kr.random.key(0))

    value, (gradient,) = backend.differentiate(term, [machine.couplings[1].kernel])
    assert gain > 0.02
    assert array(value) == pytest.approx(gain, rel=0.03)
    np.testing.assert_allclose(array(gradient), slope, atol=0.002)
    assert mean_field(oracle, x)[1] + gain < oracle.log_probability(x)


@pytest.mark.optimised
def test_by_default_the_top_layer_learns_the_classes():
    x, y = load_digits(return_X_y=True)
    dbm = kr.DBM([64, 32], seed=0)
    dbm.compile()
    dbm.fit(x >= 8, epochs=60, verbose=0)
    top = dbm.predict(x >= 8)
    assert top.std(axis=0).mean() > 0.08
    assert LogisticRegression().fit(top[::2], y[::2]).score(top[1::2], y[1::2]) > 0.85


@pytest.mark.core
@pytest.mark.parametrize("sampler", ["pcd", kr.samplers.ParallelTempering(3)], ids=["pcd", "pt"])
def test_samples_have_the_exact_law(sampler):
    oracle = Oracle.random((3, 2, 2, 2))
    drawn = dbm_of(oracle, sampler=sampler).sample(20_000, steps=20)
    assert total_variation(frequencies(drawn), oracle.visible) < 0.015


def test_with_one_hidden_layer_it_is_an_rbm():
    x = patterns(200)
    rbm, dbm = trained(x, epochs=3), kr.DBM([4], seed=0)
    dbm.compile()
    dbm.fit(x, epochs=3, verbose=0)
    assert_same(dbm.get_weights(), rbm.get_weights())
    assert dbm.log_likelihood(x) == rbm.log_likelihood(x)


def test_the_end_rbms_double_their_kernel_and_the_middle_one_is_halved():
    x, layer = patterns(20, 5), kr.layers.DBMLayer([4, 3, 2], centered=False, seed=0)
    stack = pretraining.stack_for(layer.store)
    stack.build((None, 5))
    rbms = [Oracle.random(sizes, seed=i) for i, sizes in enumerate([(5, 4), (4, 3), (3, 2)])]
    for stage, rbm in zip(stack.stages, rbms, strict=True):
        parameters.assign(stage.store, rbm.parameters())
    up = down = x
    for rbm, gain in zip(rbms, (2, 1, 1), strict=True):
        down = up = expit(gain * up @ rbm.kernels[0] + rbm.biases[1])
    for rbm, gain in zip(rbms[::-1], (2, 1, 1), strict=True):
        down = expit(gain * down @ rbm.kernels[0].T + rbm.biases[0])
    np.testing.assert_allclose(stack.predict(x), up, atol=1e-5)
    np.testing.assert_allclose(stack.reconstruct(x), down, atol=1e-5)

    layer.build((None, 5))
    pretraining.transfer([stage.store for stage in stack.stages], layer.store)
    found = Oracle.of(layer)
    for kernel, rbm, gain in zip(found.kernels, rbms, (1, 0.5, 1), strict=True):
        np.testing.assert_allclose(kernel, gain * rbm.kernels[0], atol=1e-6)
    for i in (1, 2):
        shared = (rbms[i - 1].biases[1] + rbms[i].biases[0]) / 2
        np.testing.assert_allclose(found.biases[i], shared, atol=1e-6)


@pytest.mark.core
def test_pretraining_gives_a_good_start_that_fit_keeps_and_improves():
    x, dbm = patterns(1000, 8), kr.DBM([5, 3], seed=0)
    dbm.pretrain(x, 60, verbose=0)
    mean, start = x.mean(0), Oracle.of(dbm).log_probability(x).mean()
    assert start > np.sum(mean * np.log(mean) + (1 - mean) * np.log(1 - mean)) + 0.3
    dbm.compile()
    dbm.fit(x, epochs=0)
    assert Oracle.of(dbm).log_probability(x).mean() == start
    dbm.fit(x, epochs=60, verbose=0)
    assert dbm.log_likelihood(x).value > start

"""Gaussian, truncated and spike-and-slab RBMs against closed forms, and on data."""

import keras
import numpy as np
import pytest
import scipy.linalg
from scipy.special import expit, logsumexp, softmax
from scipy.stats import multivariate_normal, norm
from sklearn.datasets import load_wine

import keras_rbm as kr
from keras_rbm.couplings import spectral
from tests.oracle import all_states
from tests.support import array, compiled, step_kernel, tensor, whole_state

RNG = np.random.default_rng(0)
KERNEL, SCALE, MEAN = RNG.normal(size=(2, 3)), np.array([0.5, 2.0]), np.array([1.0, -3.0])
BIAS = RNG.normal(size=3)
ROWS = RNG.normal(size=(20, 2)) * SCALE + MEAN


def mixture(p):
    """The weights and centres of the Gaussians that a Gaussian-binary RBM is a mixture of."""
    h = all_states(len(p["hidden_bias"]))
    centres = p["visible_bias"] + p["visible_scale"] * (h @ p["kernel"].T)
    return softmax(h @ p["hidden_bias"] + ((centres / p["visible_scale"]) ** 2).sum(1) / 2), centres


def log_density(p, x):
    weights, centres = mixture(p)
    parts = norm(centres, p["visible_scale"]).logpdf(x[:, None]).sum(2)
    return logsumexp(parts, b=weights, axis=1)


def gaussian(kernel=KERNEL, **options):
    options = {"visible": "gaussian", "visible_scale": SCALE, "seed": 0, **options}
    return kr.RBM.from_parameters(kernel, MEAN, BIAS, **options)


@pytest.mark.core
def test_the_likelihood_is_that_of_a_mixture_of_gaussians():
    rbm = gaussian()
    expected = log_density(rbm.get_parameters(), ROWS)
    np.testing.assert_allclose(rbm.log_likelihood(ROWS).per_row, expected, atol=1e-4)
    for method in ("ais", "reverse_ais", "raise"):
        found = rbm.log_likelihood(ROWS, method, steps=500, runs=500)
        assert found.value == pytest.approx(expected.mean(), abs=0.05)
    hidden = expit(ROWS / SCALE @ KERNEL + BIAS)
    np.testing.assert_allclose(rbm.predict(ROWS), hidden, atol=1e-5)
    np.testing.assert_allclose(rbm.reconstruct(ROWS), MEAN + SCALE * (hidden @ KERNEL.T), atol=1e-5)


def test_uncoupled_units_are_drawn_with_their_spread():
    rbm = kr.RBM.from_parameters([[0]], [2], [0], visible="gaussian", visible_scale=0.5)
    drawn = rbm.sample(20_000, steps=2, seed=0)
    assert (drawn.mean(), drawn.std()) == pytest.approx((2, 0.5), abs=0.015)


def test_a_step_with_long_chains_is_the_exact_gradient_in_every_parameter():
    sampler = kr.samplers.ParallelTempering(2, steps=100, chains=100_000)
    rbm = gaussian(KERNEL / 2, sampler=sampler, centered=False)
    weights = rbm.trainable_weights
    start, expected = [array(w) for w in weights], []
    for weight, value in zip(weights, start, strict=True):
        for bump in 0.01 * np.eye(value.size).reshape(-1, *value.shape):
            sides = []
            for moved in (value + bump, value - bump, value):
                weight.assign(moved)
                sides.append(log_density(rbm.get_parameters(), ROWS).mean())
            expected.append((sides[0] - sides[1]) / 0.02)
    rbm.compile(keras.optimizers.SGD(1.0))
    rbm.fit(ROWS, verbose=0)
    steps = [(array(w) - value).ravel() for w, value in zip(weights, start, strict=True)]
    np.testing.assert_allclose(np.concatenate(steps), expected, atol=0.03)
    assert len(expected) == 6 + 2 + 2 + 3


def test_gaussian_units_on_both_sides_are_one_gaussian():
    kernel = 0.8 * KERNEL / np.linalg.norm(KERNEL, 2)
    covariance = np.linalg.inv(np.eye(2) - kernel @ kernel.T)
    centre = covariance @ (MEAN / SCALE + kernel @ BIAS)
    law = multivariate_normal(centre * SCALE, covariance * np.outer(SCALE, SCALE))
    found = gaussian(kernel, hidden="gaussian").log_likelihood(ROWS, steps=1000, runs=500)
    np.testing.assert_allclose(found.per_row, law.logpdf(ROWS), atol=0.05)


@pytest.mark.core
def test_a_pooled_spike_and_slab_model_is_a_mixture_with_full_covariances():
    rng, alpha = np.random.default_rng(1), 2.0
    kernel, mu = rng.normal(size=(2, 6)), rng.normal(size=6) / 2
    kernel *= 1.2 / np.linalg.norm(kernel, 2)
    rbm = gaussian(kernel, hidden=kr.units.SpikeSlab(2, precision=alpha), hidden_slab_mean=mu)
    log_weights, parts, centres = [], [], []
    for spikes in all_states(3):
        on = kernel * spikes.repeat(2)
        covariance = np.linalg.inv(np.eye(2) - on @ on.T / alpha)
        drive = MEAN / SCALE + on @ mu
        centres.append(covariance @ drive)
        log_weights.append(
            spikes @ BIAS + (drive @ centres[-1] + np.linalg.slogdet(covariance)[1]) / 2
        )
        parts.append(multivariate_normal(centres[-1], covariance).logpdf(ROWS / SCALE))
    weights = softmax(log_weights)
    expected = logsumexp(parts, b=weights[:, None], axis=0) - np.log(SCALE).sum()
    found = rbm.log_likelihood(ROWS, steps=1000, runs=1000)
    np.testing.assert_allclose(found.per_row, expected, atol=0.05)
    drawn = rbm.sample(20_000, steps=200) / SCALE
    np.testing.assert_allclose(drawn.mean(0), weights @ centres, atol=0.05)
    slab = rbm.slab_distribution(ROWS)
    np.testing.assert_allclose(array(slab.mean()), mu + ROWS / SCALE @ kernel / alpha, atol=1e-5)
    np.testing.assert_allclose(array(slab.variance()), 1 / alpha, atol=1e-6)


def test_narrow_slabs_far_from_zero_start_as_binary_units():
    slabs = kr.units.SpikeSlab(precision=1e6, initial_mean=3)
    layer = kr.layers.RBMLayer(3, hidden=slabs, kernel_initializer="ones", seed=0)
    x = all_states(2)
    found, bias = array(layer(x)), layer.get_parameters()["hidden_bias"]
    np.testing.assert_allclose(found, expit(3 * x.sum(1, keepdims=True) + bias), atol=1e-4)


def test_slabs_that_differ_only_in_their_scale_take_the_same_first_step():
    """A slab k times as narrow, under a kernel k times as large, is the same model."""
    steps, x = [], all_states(2)
    for k in (1, 4):
        slabs = kr.units.SpikeSlab(precision=k**2, learn_mean=False, initial_mean=1 / k)
        rbm = kr.RBM.from_parameters(k * KERNEL, [0, 0], BIAS, hidden=slabs, seed=0)
        rbm.compile(kr.optimizers.DecayingRMSprop(epsilon=1e-14))
        rbm.fit(x, verbose=0)
        steps.append(rbm.get_parameters()["kernel"] / k - KERNEL)
    assert np.abs(steps[0]).min() > 1e-4
    np.testing.assert_allclose(steps[1], steps[0], rtol=0.02)


def test_a_truncated_models_density_sums_to_one():
    x = (np.arange(4000)[:, None] + 0.5) / 200
    options = {"visible": "truncated_gaussian", "visible_scale": 0.7, "seed": 0}
    for hidden, tolerance in (("bernoulli", 1e-3), ("truncated_gaussian", 0.03)):
        rbm = kr.RBM.from_parameters([[0.6, -0.5]], [0.3], [0.5, -1], hidden=hidden, **options)
        density = np.exp(rbm.log_likelihood(x, steps=200, runs=500).per_row) / 200
        assert density.sum() == pytest.approx(1, abs=tolerance)
    assert rbm.sample(20_000, steps=50).mean() == pytest.approx(density @ x[:, 0], abs=0.04)
    with pytest.raises(ValueError, match="0 or more; received values from -1"):
        rbm.predict([[-1.0]])


@pytest.mark.parametrize(
    "options",
    [{}, {"dropout": 0.1}, {"sampler": kr.samplers.PersistentCD(visible_transform="relu")}],
    ids=str,
)
def test_a_model_that_is_not_normalisable_is_refused(options):
    rbm = kr.RBM.from_parameters(
        3 * np.eye(2), [0, 0], [0, 0], visible="gaussian", hidden="gaussian", **options
    )
    scores = () if options else (rbm.log_partition, lambda: rbm.log_likelihood(ROWS))
    for call in (*scores, rbm.sample, lambda: rbm.impute(ROWS)):
        with pytest.raises(ValueError, match="not normalisable"):
            call()


@pytest.mark.parametrize("shape", [(30, 12), (12, 30)])
@pytest.mark.parametrize("largest", [0.5, 1.02, 1.3, 1e4])
def test_the_limit_clips_large_singular_values_and_spares_small_ones(shape, largest):
    rng = np.random.default_rng(0)
    left, right = (scipy.linalg.orth(rng.normal(size=(size, 12))) for size in shape)
    values = np.linspace(0.1, largest, 12)
    found = scipy.linalg.svdvals(array(spectral.limited(tensor(left * values @ right.T), 1.0)))
    assert min(largest, 0.9) - 1e-4 < found[0] < 1.004
    if largest < 1.4:
        np.testing.assert_allclose(found[::-1][values < 0.85], values[values < 0.85], rtol=1e-3)


@pytest.mark.parametrize("uncertain", [False, kr.WeightUncertainty(1.0)], ids=["plain", "noisy"])
def test_spike_and_slab_stays_normalisable_at_every_step(uncertain):
    x = np.random.default_rng(0).standard_cauchy((200, 1)).repeat(3, axis=1)
    options = {"visible": "gaussian", "hidden": "spike_slab", "weight_uncertainty": uncertain}
    rbm, norms = compiled(4, keras.optimizers.RMSprop(0.1), **options), []

    def measure(*_):
        norms.append(np.linalg.norm(step_kernel(rbm, x), 2))

    watch = keras.callbacks.LambdaCallback(on_epoch_end=measure)
    rbm.fit(x, batch_size=200, epochs=30, verbose=0, callbacks=[watch])
    assert 0.95 < max(norms) < 1


def test_the_units_of_a_column_change_nothing_and_a_constant_column_is_finite():
    x = np.c_[load_wine().data[:, :3], np.full(178, 7.0)]
    factors, models = np.array([2.0**-20, 1, 2.0**20, 1]), []
    for data in (x, x * factors):
        models.append(compiled(visible="gaussian", sampler="pcd"))
        models[-1].fit(data, epochs=30, batch_size=9, verbose=0)
    np.testing.assert_allclose(models[1].predict(x * factors), models[0].predict(x), atol=1e-3)
    expected = log_density(models[0].get_parameters(), x)
    np.testing.assert_allclose(models[0].log_likelihood(x).per_row, expected, atol=0.01)
    np.testing.assert_allclose(models[0].sample(100, steps=20)[:, 3], 7, atol=0.5)


@pytest.mark.parametrize("optimizer", [keras.optimizers.SGD, kr.optimizers.DecayingRMSprop])
def test_a_huge_rate_stops_with_finite_weights(optimizer):
    rbm = compiled(4, optimizer(1e4), visible="gaussian", sampler="pcd")
    with pytest.raises(FloatingPointError, match="diverged"):
        rbm.fit(load_wine().data, epochs=100, verbose=0)
    assert all(np.isfinite(value).all() for value in whole_state(rbm))


def test_a_far_column_survives_its_parameters_and_a_lost_one_is_warned_of():
    x = np.random.default_rng(0).normal(size=(100, 2)) + np.array([5e4, 0])
    layer = kr.layers.RBMLayer(3, visible="gaussian", seed=0)
    layer.adapt(x)
    copy = kr.RBM.from_parameters(**layer.get_parameters(), visible="gaussian")
    np.testing.assert_allclose(copy.predict(x), array(layer(x)), atol=1e-5)
    expected = norm(x.mean(0), x.std(0)).logpdf(x).sum(1).mean()
    assert expected - 1.5 < copy.log_likelihood(x).value < expected
    with pytest.warns(UserWarning, match=r"Columns \[0\] vary too little"):
        kr.layers.RBMLayer(3, visible="gaussian").adapt(x + np.array([1.7e9, 0]))

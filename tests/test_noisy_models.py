"""Weight uncertainty and dropout."""

import keras
import numpy as np
import pytest
from scipy.special import expit

import keras_rbm as kr
from keras_rbm.backend import probability
from tests.oracle import Oracle, all_states, frequencies
from tests.support import array, compiled, patterns, rbm_of, step_kernel

ORACLE = Oracle.random((3, 2))
X = Oracle.random((3, 2), seed=1).draw(50_000)


def one_step(rbm, x=X):
    """What a step of SGD at rate 1 adds to each trainable weight."""
    before = {w.name: array(w) for w in rbm.trainable_weights}
    rbm.compile(keras.optimizers.SGD(1.0))
    rbm.fit(x, batch_size=len(x), verbose=0)
    return {w.name: array(w) - before[w.name] for w in rbm.trainable_weights}


@pytest.mark.core
def test_the_gradients_are_equations_28_and_29_of_ding_et_al():
    scale = np.linspace(0.5, 1.5, 6).reshape(3, 2)
    sampler = kr.samplers.PersistentCD(50, chains=50_000)
    rbm = rbm_of(
        ORACLE, weight_uncertainty=True, kernel_scale=scale, sampler=sampler, centered=False
    )
    kernel = step_kernel(rbm, X)
    drawn = Oracle([kernel], ORACLE.biases)
    gradient = drawn.statistics(frequencies(X))[0] - drawn.statistics(drawn.visible)[0]
    epsilon, rho = (kernel - ORACLE.kernels[0]) / scale, np.log(np.expm1(scale))
    steps = one_step(rbm)
    np.testing.assert_allclose(steps["kernel"], gradient, atol=0.01)
    np.testing.assert_allclose(
        steps["kernel_rho"], steps["kernel"] * epsilon * expit(rho), atol=1e-5
    )
    assert abs(steps["kernel_rho"]).max() > 0.03


def test_each_step_draws_the_kernel_anew_from_its_distribution():
    rbm = compiled(50, keras.optimizers.SGD(0.0), weight_uncertainty=kr.WeightUncertainty(0.3))
    x, epsilons = patterns(10, 100), []
    for _ in range(2):
        rbm.fit(x, verbose=0)
        law = rbm.weight_distribution()
        kernel = step_kernel(rbm, x)
        epsilons.append((kernel - array(law.mean())).ravel() / 0.3)
    assert isinstance(law, probability.library().distributions.Normal)
    np.testing.assert_allclose(array(law.stddev()), 0.3, rtol=1e-5)
    np.testing.assert_allclose(np.cov(epsilons), np.eye(2), atol=0.06)


def test_a_prior_adds_the_gradient_of_its_divergence_over_the_rows():
    x, steps = X[:8], []
    for prior in (None, 0.5):
        uncertainty = kr.WeightUncertainty(0.2, prior_scale=prior)
        steps.append(one_step(rbm_of(ORACLE, weight_uncertainty=uncertainty), x))
    added = {name: steps[1][name] - steps[0][name] for name in steps[0]}
    np.testing.assert_allclose(added["kernel"], -ORACLE.kernels[0] / 0.5**2 / 8, atol=1e-5)
    slope = (1 / 0.2 - 0.2 / 0.5**2) * -np.expm1(-0.2)
    np.testing.assert_allclose(added["kernel_rho"], slope / 8, atol=1e-5)


def test_a_prior_is_refused_where_the_rows_cannot_be_counted():
    rbm = compiled(weight_uncertainty=kr.WeightUncertainty(prior_scale=1.0))
    with pytest.raises(ValueError, match=r"WeightUncertainty\(rows="):
        rbm.fit(iter(lambda: X.tolist(), None), steps_per_epoch=1)
    assert not rbm.layer.built


def test_the_spread_of_a_prediction_agrees_with_quadrature():
    rbm, x = rbm_of(ORACLE, weight_uncertainty=True, kernel_scale=0.8), all_states(3)
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    fields = x @ ORACLE.kernels[0] + ORACLE.biases[1]
    values = expit(fields[..., None] + 0.8 * np.sqrt(x.sum(1))[:, None, None] * nodes)
    first, second = (values**k @ weights / weights.sum() for k in (1, 2))
    mean, spread = rbm.predict_spread(x, 400, seed=0)
    np.testing.assert_allclose(mean, first, atol=0.04)
    np.testing.assert_allclose(spread, np.sqrt(np.maximum(second - first**2, 0)), atol=0.03)
    np.testing.assert_allclose(rbm.predict(x), expit(fields), atol=1e-6)


def test_the_dropout_gradient_is_the_mean_over_the_thinned_models():
    (kernel,), (visible_bias, hidden_bias) = ORACLE.kernels, ORACLE.biases
    expected = [0, 0, 0]
    for mask in all_states(2):
        thinned = Oracle([kernel * mask], ORACLE.biases)
        gaps = map(np.subtract, *map(thinned.statistics, (frequencies(X), thinned.visible)))
        chance = np.prod(np.where(mask, 0.7, 0.3))
        kept = zip(expected, gaps, (mask, 1, mask), strict=True)
        expected = [total + chance * gap * keep for total, gap, keep in kept]
    rbm = rbm_of(ORACLE, dropout=0.3, sampler=kr.samplers.ContrastiveDivergence(30), centered=False)

    x = all_states(3)
    hidden = 0.7 * expit(x @ kernel + hidden_bias)
    np.testing.assert_allclose(rbm.predict(x), hidden, atol=1e-6)
    np.testing.assert_allclose(
        rbm.reconstruct(x), expit(hidden @ kernel.T + visible_bias), atol=1e-6
    )
    for step, gradient in zip(one_step(rbm).values(), expected, strict=True):
        np.testing.assert_allclose(step, gradient, atol=0.01)


def test_a_layer_with_a_prior_adds_it_as_a_loss_once_it_has_counted_the_rows():
    layer = kr.layers.RBMLayer(2, weight_uncertainty=kr.WeightUncertainty(0.2, prior_scale=0.5))
    with pytest.raises(ValueError, match="without `adapt`"):
        layer(X[:8], training=True)
    layer.adapt(X[:8])
    layer(X[:4], training=True)
    squares = layer.get_parameters()["kernel"] ** 2 + 0.2**2
    expected = np.sum(np.log(0.5 / 0.2) + squares / (2 * 0.5**2) - 0.5) / 8
    assert array(sum(layer.losses)) == pytest.approx(expected, rel=1e-4)

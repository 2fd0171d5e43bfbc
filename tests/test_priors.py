"""TensorFlow Probability priors on uncertain weights."""

import json
import pickle
import zipfile

import keras
import numpy as np
import pytest
from scipy import stats

import keras_rbm as kr
from keras_rbm.backend import probability
from tests.support import array, assert_same, compiled, patterns, tensor, whole_state

pytestmark = pytest.mark.both
tfd, tfb = probability.library().distributions, probability.library().bijectors
HALVES = tfd.Categorical(probs=[0.25, 0.75])


def mixed(w):
    return np.log(0.25 * stats.norm(0, 1).pdf(w) + 0.75 * stats.norm(0, 0.2).pdf(w))


PRIORS = {
    "normal": (tfd.Normal(0.1, 0.5), stats.norm(0.1, 0.5).logpdf),
    "laplace": (tfd.Laplace(0.0, 0.3), stats.laplace(0, 0.3).logpdf),
    "student": (tfd.StudentT(3, 0, 0.5), stats.t(3, 0, 0.5).logpdf),
    "scale mixture": (tfd.MixtureSameFamily(HALVES, tfd.Normal(0.0, [1.0, 0.2])), mixed),
    "list": (tfd.Mixture(HALVES, [tfd.Normal(0.0, 1.0), tfd.Normal(0.0, 0.2)]), mixed),
    "transformed": (
        tfd.TransformedDistribution(tfd.Logistic(0.0, 1.0), tfb.Shift(0.1)(tfb.Scale(0.4))),
        stats.logistic(0.1, 0.4).logpdf,
    ),
}


def divergence(log_prior, mean, scale):
    """KL(N(mean, scale²) ‖ prior), by quadrature."""
    w = np.linspace(-8, 8, 20_001) * scale + mean
    posterior = stats.norm(mean, scale)
    return np.trapezoid(posterior.pdf(w) * (posterior.logpdf(w) - log_prior(w)), w)


@pytest.mark.parametrize("name", PRIORS)
def test_a_layers_loss_is_the_divergence_from_its_prior_after_a_trip_through_json(name):
    prior, log_prior = PRIORS[name]
    uncertainty = kr.WeightUncertainty(0.2, prior=prior, rows=10)
    start = keras.initializers.Constant(0.3)
    config = kr.layers.RBMLayer(300, weight_uncertainty=uncertainty, kernel_initializer=start)
    layer = kr.layers.RBMLayer.from_config(json.loads(json.dumps(config.get_config())))
    layer(tensor(np.zeros((1, 300))), training=True)
    tolerance = 1e-4 if name == "normal" else 0.01  # The others are estimated from one draw.
    found = array(sum(layer.losses)) * 10 / 300**2
    assert found == pytest.approx(divergence(log_prior, 0.3, 0.2), abs=tolerance)


@pytest.mark.parametrize("name", ["laplace", "scale mixture"])
def test_a_sampled_divergence_has_the_true_gradient_on_average(name):
    prior, log_prior = PRIORS[name]
    steps, kernel = [], np.full((200, 200), 0.3)
    for given in (None, prior):
        uncertainty = kr.WeightUncertainty(0.2, prior=given)
        options = {"weight_uncertainty": uncertainty, "centered": False, "seed": 0}
        rbm = kr.RBM.from_parameters(kernel, np.zeros(200), np.zeros(200), **options)
        rbm.compile(keras.optimizers.SGD(1.0))
        rbm.train_on_batch(patterns(8, 200))
        steps.append([array(weight).mean() for weight in rbm.trainable_weights[:2]])
    by_mean, by_scale = (
        (divergence(log_prior, 0.3 + a, 0.2 + b) - divergence(log_prior, 0.3 - a, 0.2 - b)) / 2e-3
        for a, b in 1e-3 * np.eye(2)
    )
    expected = [by_mean, by_scale * -np.expm1(-0.2)]
    np.testing.assert_allclose(8 * np.subtract(*steps), expected, atol=0.04)


def test_a_model_with_a_prior_saves_it_as_data_and_resumes_exactly(tmp_path):
    x, prior = patterns(50), PRIORS["scale mixture"][0]
    rbm = compiled(weight_uncertainty=kr.WeightUncertainty(prior=prior))
    rbm.fit(x, verbose=0)
    rbm.save(tmp_path / "a.keras")
    with zipfile.ZipFile(tmp_path / "a.keras") as archive:
        assert b'"distributions": "MixtureSameFamily"' in archive.read("config.json")
    copies = kr.load_model(tmp_path / "a.keras"), pickle.loads(pickle.dumps(rbm))
    for model in (rbm, copies[0]):
        model.fit(x, verbose=0)
    assert_same(whole_state(copies[0]), whole_state(rbm))
    assert copies[1].get_config() == rbm.get_config()


class Mine(tfd.Laplace):
    pass


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: 0.1, "must be a TensorFlow Probability distribution"),
        (lambda: Mine(0.0, 1.0), "saved as data"),
        (
            lambda: tfd.TransformedDistribution(
                tfd.Normal(0.0, 1.0), tfb.Inline(lambda x: x, forward_min_event_ndims=0)
            ),
            "saved as data",
        ),
        (lambda: tfd.Uniform(-1.0, 1.0), "whole real line"),
        (lambda: tfd.Exponential(1.0), "whole real line"),
        (lambda: tfd.Poisson(1.0), "whole real line"),
        (lambda: tfd.Laplace(0.0, -1.0), "positive scale"),
        (lambda: tfd.MultivariateNormalDiag([0.0, 0.0]), "describes one weight"),
        (lambda: tfd.Normal(0.0, [1.0, 2.0, 3.0]), "does not broadcast"),
        (lambda: {"distributions": "kl_divergence", "arguments": {}}, "names no TensorFlow"),
    ],
)
def test_a_prior_that_will_not_do_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        kr.RBM(2, weight_uncertainty=kr.WeightUncertainty(prior=make())).build((None, 4))

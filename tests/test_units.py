"""Each unit type against quadrature of its density, written out here from its definition."""

import numpy as np
import pytest
import scipy.stats
from scipy.special import expit, logsumexp

import keras_rbm as kr
from keras_rbm import backend, random
from keras_rbm.units.base import log_probability
from keras_rbm.units.transformed import Transformed
from tests.support import array, tensor

pytestmark = pytest.mark.core
DRAWS = 200_000


def bound(kind, mean, scale, location=0.0, data_scale=0.0):
    """One visible unit whose potential is (x − mean)² / 2 scale²."""
    values = {
        "initial_scale": scale,
        "log_growth": 0.0,
        "location": location,
        "data_scale": data_scale,
    }
    values["bias"] = (mean - location) / scale
    return kind().bind(**{name: tensor([value]) for name, value in values.items()})


def grid(low, high, points=400_000):
    """Midpoints, and the log of their spacing."""
    return low + (np.arange(points) + 0.5) * (high - low) / points, np.log((high - low) / points)


def draws(units, field):
    return array(units.sample(tensor(np.tile(field, (DRAWS, 1))), random.key(0))).astype("float64")


def check(units, field, x, log_weight, signal):
    """Compares the cumulant, its gradient, the mean and the law of the draws with the grid's."""
    cumulant = logsumexp(log_weight)
    law = np.exp(log_weight - cumulant)
    found, (slope,) = backend.differentiate(
        lambda fields: units.cumulant(fields[0])[0, 0], [tensor([[field]])]
    )
    assert array(found) == pytest.approx(cumulant, rel=1e-5, abs=1e-5)
    assert array(units.mean(tensor([[field]]))) == pytest.approx(law @ signal, rel=1e-4, abs=1e-6)
    assert array(slope) == pytest.approx(law @ signal, rel=1e-3, abs=1e-6)
    below = np.searchsorted(np.sort(draws(units, [field])[:, 0]), x) / DRAWS
    assert abs(below - np.cumsum(law)).max() < 0.005


@pytest.mark.parametrize("location", [0.0, 3.0])
@pytest.mark.parametrize(
    ("kind", "field"),
    [(kr.units.Gaussian, field) for field in (-7.0, 0.5)]
    + [(kr.units.TruncatedGaussian, field) for field in (-30.0, -6.1, -5.9, -4.5, -3.0, 4.0)],
)
def test_real_units_agree_with_quadrature(kind, field, location):
    units = bound(kind, 2.0, 0.5, location)
    x, log_step = grid(0 if kind is kr.units.TruncatedGaussian else -10, 10)
    signal, potential = (x - location) / 0.5, (x - 2) ** 2 / (2 * 0.5**2)
    np.testing.assert_allclose(array(units.potential(tensor(x))), potential, rtol=1e-4, atol=1e-5)
    check(units, field, x, log_step - potential + signal * field, signal)
    mean = units.mean(tensor([[field]]))
    assert array(units.field_for(mean)) == pytest.approx(field, rel=2e-3)


@pytest.mark.parametrize("field", [-1e2, -1e4, -1e6])
def test_the_truncated_gaussian_is_right_in_the_far_tail(field):
    units = bound(kr.units.TruncatedGaussian, 0.0, 1.0)
    x, log_step = grid(0, -30 / field)
    check(units, field, x, log_step - x**2 / 2 + x * field, x)
    assert array(units.mean(tensor([[field]]))) == pytest.approx(-1 / field, rel=1e-3)


@pytest.mark.parametrize("kind", [kr.units.Gaussian, kr.units.TruncatedGaussian])
@pytest.mark.parametrize("beta", [0.0, 0.3, 1.0])
def test_tempering_mixes_the_potential_with_a_proper_wide_base(kind, beta):
    units = bound(kind, 2.0, 0.5, location=1.0, data_scale=1.5).tempered(beta, tensor([-3.0]))
    x, log_step = grid(0 if kind is kr.units.TruncatedGaussian else -15, 15)
    mixed = beta * (x - 2) ** 2 / (2 * 0.5**2) + (1 - beta) * (x - 0.5) ** 2 / (2 * 1.5**2)
    gap = array(units.potential(tensor(x))) - mixed
    constant = gap[mixed.argmin()]
    np.testing.assert_allclose(gap, constant, atol=1e-3)
    signal = (x - 1) / 0.5
    check(units, 0.4, x, log_step - mixed - constant + 0.4 * signal, signal)


@pytest.mark.parametrize("pool", [1, 2])
def test_spike_and_slab_units_agree_with_quadrature(pool):
    alpha, bias = 2.0, np.array([-0.5, 0.3])
    mu, field = np.array([[0.5, -1.0, 0.2, 0.0], [1.0, 0.4, -1.5, 0.7]])[:, : 2 * pool]
    units = kr.units.SpikeSlab(pool, precision=alpha).bind(bias=tensor(bias), slab_mean=tensor(mu))
    y, log_step = grid(-12, 12, 20_000)
    y = y[:, None]
    off = logsumexp(log_step - alpha * y**2 / 2)
    on = log_step - alpha * (y - mu) ** 2 / 2 + y * field
    log_on = bias + logsumexp(on, axis=0).reshape(2, pool).sum(1)
    spike = expit(log_on - pool * off)
    first, second = ((np.exp(on - logsumexp(on, axis=0)) * y**k).sum(0) for k in (1, 2))

    cumulant = np.logaddexp(log_on, pool * off)
    np.testing.assert_allclose(array(units.cumulant(tensor([field])))[0], cumulant, rtol=1e-5)
    np.testing.assert_allclose(array(units.features(tensor([field])))[0], spike, rtol=1e-5)
    gate = spike.repeat(pool)
    np.testing.assert_allclose(array(units.mean(tensor([field])))[0], gate * first, atol=1e-5)
    slab = units.slab(tensor(field))
    np.testing.assert_allclose(array(slab.mean()), first, atol=1e-5)
    np.testing.assert_allclose(array(slab.variance()), second - first**2, atol=1e-5)

    drawn = draws(units, field)
    np.testing.assert_allclose((drawn != 0).mean(0), gate, atol=0.005)
    np.testing.assert_allclose(drawn.mean(0), gate * first, atol=0.01)
    np.testing.assert_allclose((drawn**2).mean(0), gate * second, atol=0.02)
    density = scipy.stats.norm(first, alpha**-0.5).logpdf(drawn[:50]).reshape(50, 2, pool).sum(2)
    expected = np.where(drawn[:50, ::pool] != 0, density + np.log(spike), np.log1p(-spike)).sum(1)
    found = log_probability(units, tensor(drawn[:50]), tensor([field]))
    np.testing.assert_allclose(array(found), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "function"),
    [("relu", lambda x: np.maximum(x, 0)), ("softplus", lambda x: np.logaddexp(x, 0))],
)
def test_a_transform_applies_to_draws_and_to_their_mean(name, function):
    units = Transformed(name).bind(inner=bound(kr.units.Gaussian, -0.2, 0.8))
    x, log_step = grid(-10, 10)
    law = np.exp(scipy.stats.norm(-0.2 + 0.8 * 0.5, 0.8).logpdf(x) + log_step)
    drawn = draws(units, [0.5])
    assert array(units.expected(tensor([[0.5]]))) == pytest.approx(law @ function(x), abs=1e-5)
    assert drawn.mean() == pytest.approx(law @ function(x), abs=0.005)
    assert (drawn**2).mean() == pytest.approx(law @ function(x) ** 2, abs=0.01)

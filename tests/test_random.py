import numpy as np
import pytest
from scipy import stats

from keras_rbm import backend, random
from tests.support import array

pytestmark = pytest.mark.both


def draws(key, count=200_000):
    return array(random.uniform(key, (count,))).astype("float64")


def plain_hash(key, counter):
    def mix(x):
        x = (x ^ x >> 16) * 0x7FEB352D % 2**32
        x = (x ^ x >> 15) * 0x846CA68B % 2**32
        return x ^ x >> 16

    return mix(mix((counter + key[0]) % 2**32) ^ key[1])


def test_draws_equal_plain_integer_arithmetic_with_and_without_xla():
    seed = 2**32 - 5
    key = [plain_hash([0x243F6A88, 0x85A308D3], word) for word in (seed, 2**32 - 1 - seed)]
    expected = [((plain_hash(key, i) >> 9) + 0.5) / 2**23 for i in range(6)]
    for uniform in (
        lambda k: random.uniform(k, (2, 3)),
        backend.jit(lambda k: random.uniform(k, (6,))),
    ):
        assert array(uniform(random.key(seed))).ravel().tolist() == expected


@pytest.mark.parametrize("seed", range(3))
def test_draws_are_uniform_inside_the_open_interval(seed):
    u = draws(random.key(seed))
    assert 0 < u.min() < u.max() < 1
    assert stats.kstest(u, "uniform").pvalue > 1e-3


def independence(*streams):
    """The p-value of a chi-squared test that the streams fill the unit cube evenly."""
    counts, _ = np.histogramdd(np.stack(streams, 1), bins=12, range=[(0, 1)] * len(streams))
    return stats.chisquare(counts.ravel()).pvalue


@pytest.mark.parametrize("lag", [1, 2, 256, 500, 784, 65536])
def test_neighbouring_units_and_rows_get_independent_draws(lag):
    u = draws(random.key(0), 600_000)
    blocks = u[: len(u) // (3 * lag) * 3 * lag].reshape(-1, 3, lag)
    assert independence(*(blocks[:, i].ravel() for i in range(3))) > 1e-3


def test_neighbouring_seeds_and_steps_get_independent_draws():
    assert independence(*(draws(random.key(seed)) for seed in range(3))) > 1e-3
    assert independence(*(draws(random.fold(random.key(0), step)) for step in range(3))) > 1e-3
    pairs = [(seed, step) for seed in range(12) for step in range(12)]
    keys = {tuple(array(random.fold(random.key(seed), step))) for seed, step in pairs}
    assert len(keys) == len(pairs)

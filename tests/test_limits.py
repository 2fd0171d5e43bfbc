"""Sizes beyond any real use, and endless streams, are refused before they fill the memory."""

import pytest

import keras_rbm as kr
from keras_rbm.layers import sizes
from keras_rbm.samplers import ParallelTempering, PersistentCD, TrajectoryTempering
from tests.support import patterns, trained

X = patterns(25)


@pytest.fixture(scope="module")
def rbm():
    return trained(X, units=500, epochs=0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: kr.RBM(10**9),
            r"1,000,000,000 hidden units .* limit of 50,000,000\. Lower `units`",
        ),
        (lambda: kr.RBM(45 * 10**6, sampler="cd"), "limit is 4,000,000,000"),
        (lambda: kr.RBM(4, hidden=kr.units.SpikeSlab(10**9)), "hidden units"),
        (lambda: kr.DBM([10**6, 10**6]), "1,000,000 values each"),
        (lambda: kr.DBN([4, 10**9]), "hidden units"),
        (lambda: kr.RBM(4, sampler=PersistentCD(chains=10**8)), "`chains`"),
        (lambda: kr.RBM(4, sampler=ParallelTempering(10**9)), "rungs"),
        (lambda: kr.RBM(4, sampler=TrajectoryTempering(10**9)), "`snapshots`"),
        (lambda: kr.RBM(4, visible=kr.units.Categorical(10**9)), "from 2 to 50000"),
    ],
)
def test_a_huge_model_is_refused(make, message):
    def fit():
        model = make()
        model.compile()
        model.fit(X)

    with pytest.raises(ValueError, match=message):
        fit()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rbm: rbm.sample(10**10), "limit of 50,000,000.*several times"),
        (lambda rbm: rbm.sample(10**7), "512 values each"),
        (lambda rbm: rbm.sample(steps=10**10), "`steps`"),
        (lambda rbm: rbm.impute(X, steps=10**10), "`steps`"),
        (lambda rbm: rbm.impute(X, runs=10**10), "`runs`"),
        (lambda rbm: rbm.log_partition("ais", steps=10**10), "`steps`"),
        (lambda rbm: rbm.log_likelihood(X, "ais", runs=10**7), "`runs`"),
        (lambda rbm: rbm.to_classifier(10**9), "`classes`"),
    ],
)
def test_a_huge_request_is_refused(rbm, call, message):
    with pytest.raises(ValueError, match=message):
        call(rbm)


def test_the_limits_are_above_real_use():
    wide = kr.couplings.Dense().between(100_000, 20_000)
    sizes.check_layer((100_000, 20_000), [wide], ParallelTempering(20, chains=1000))

"""Sizes beyond any real use, and endless streams, are refused before they fill the memory."""

import itertools

import keras
import pytest

import keras_rbm as kr
from keras_rbm._utils import limits
from keras_rbm.layers import sizes
from keras_rbm.samplers import ParallelTempering, PersistentCD, TrajectoryTempering
from tests.support import compiled, patterns, trained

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


READERS = {
    "predict": lambda rbm, x: rbm.predict(x),
    "reconstruct": lambda rbm, x: rbm.reconstruct(x),
    "free_energy": lambda rbm, x: rbm.free_energy(x),
    "log_likelihood": lambda rbm, x: rbm.log_likelihood(x),
    "impute": lambda rbm, x: rbm.impute(x, steps=1),
    "sample": lambda rbm, x: rbm.sample(start=x),
    "diagnose": kr.diagnostics.diagnose,
    "evaluate": lambda rbm, x: rbm.evaluate(x),
    "train_on_batch": lambda rbm, x: rbm.train_on_batch(x),
    "validation": lambda _, x: compiled().fit(X, validation_data=x),
}


class Endless(keras.utils.PyDataset):
    num_batches = None

    def __getitem__(self, index):
        return X


@pytest.mark.parametrize("reader", READERS)
def test_a_stream_that_is_known_to_be_endless_is_refused_at_once(rbm, reader, tf):
    for stream in (tf.data.Dataset.from_tensors(X).repeat(), Endless()):
        with pytest.raises(ValueError, match=r"never ends.*take\(n\).*validation_steps"):
            READERS[reader](rbm, stream)


@pytest.mark.parametrize("limit", [("STREAM_BATCHES", 3), ("STREAM_VALUES", 400)], ids=str)
@pytest.mark.parametrize("reader", READERS)
def test_an_endless_generator_is_given_up_at_a_limit(rbm, reader, limit, monkeypatch):
    monkeypatch.setattr(limits, *limit)
    with pytest.raises(ValueError, match=r"has not ended after \d+ batches"):
        READERS[reader](rbm, itertools.repeat(X))


def test_a_known_length_or_a_number_of_steps_lifts_the_limit(rbm, monkeypatch, tf):
    monkeypatch.setattr(limits, "STREAM_VALUES", 1)
    endless = tf.data.Dataset.from_tensors(X).repeat()
    assert len(rbm.reconstruct(endless.take(2))) == 50
    for stream in (endless, Endless(), itertools.repeat(X)):
        assert len(rbm.predict(stream, steps=2)) == 50
        assert rbm.evaluate(stream, steps=2, verbose=0)

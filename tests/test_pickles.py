"""Pickles from released versions, which hold module paths and attribute names."""

import json
import pickle

import numpy as np
import pytest

import keras_rbm as kr
from saved_models.pickles import FOLDER, OBJECTS, X, outputs
from tests.support import array

pytestmark = [pytest.mark.both, pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")]
PICKLES = sorted(FOLDER.glob("*.pkl"))


def opened(name):
    return pickle.loads((FOLDER / f"pickle_91af9f3_{name}.pkl").read_bytes())


def holds(found, expected):
    """Whether a config has all that it had. It may have gained arguments."""
    if isinstance(expected, dict):
        return all(holds(found[key], expected[key]) for key in expected if key != "module")
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


def test_there_is_a_pickle_of_each_kind():
    assert {path.stem.split("_", 2)[2] for path in PICKLES} == set(OBJECTS)


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: path.stem)
def test_a_pickle_gives_what_it_gave(path):
    found = outputs(pickle.loads(path.read_bytes()))
    expected = json.loads(path.with_suffix(".json").read_text())
    if path.stem.endswith("arguments"):
        assert holds(found, expected)
    else:
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_pickled_arguments_still_make_models():
    for options in opened("arguments"):
        options.pop("optimizer", None)
        layer = kr.layers.RBMLayer(2, **options)
        layer.adapt(X)
        assert array(layer(X, training=True)).std() > 0


def test_a_pickled_model_keeps_its_samplers_and_trains_with_pickled_callbacks():
    assert [layer.sampler.temperatures for layer in opened("dbn").stages] == [10, 10]
    rbm, (likelihood, _) = opened("rbm"), opened("results")["callbacks"]
    scores = rbm.fit(X, epochs=2, callbacks=[likelihood], verbose=0).history["val_log_likelihood"]
    assert array(rbm.optimizer.iterations) == 42
    assert scores[-1] == pytest.approx(rbm.log_likelihood(X).value)

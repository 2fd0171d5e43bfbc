"""A DataFrame's columns are matched by name, and observed values come back as they were."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import keras_rbm as kr
from tests.support import assert_same, compiled, whole_state

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "height": RNG.normal(170, 10, 40),
        "group": RNG.integers(3, size=40),
        "wéight": RNG.normal(70, 5, 40),
    }
)
# Not its own inverse.
ORDER = [1, 2, 0]
MOVED = TABLE.iloc[:, ORDER]
UNITS = kr.units.Mixed(["gaussian", kr.units.Categorical(3), "gaussian"])


def fitted(*tables, **options):
    rbm = compiled(visible=UNITS, sampler="cd")
    for table in tables:
        rbm.fit(table, verbose=0, **options)
    return rbm


@pytest.fixture(scope="module")
def rbm():
    return fitted(TABLE)


def test_columns_in_another_order_get_the_same_scores(rbm):
    for method in (rbm.predict, rbm.free_energy):
        np.testing.assert_array_equal(method(MOVED), method(TABLE.to_numpy()))
    np.testing.assert_array_equal(
        rbm.predict(iter([MOVED[:20], TABLE[20:]])), rbm.predict(iter([TABLE[:20], TABLE[20:]]))
    )


def test_results_keep_the_callers_order(rbm):
    gaps = TABLE.mask(np.eye(40, 3, dtype=bool))
    for method, x in [
        (rbm.reconstruct, TABLE),
        (lambda x: rbm.impute(x, steps=2, seed=0), gaps),
        (lambda x: rbm.sample(clamp=x, steps=2, seed=0), gaps),
        (lambda x: rbm.sample(start=x, steps=2, seed=0), TABLE),
    ]:
        np.testing.assert_array_equal(method(x.iloc[:, ORDER]), method(x)[:, ORDER])
    wide = [rbm.reconstruct(x, probabilities=True) for x in (MOVED, TABLE)]
    np.testing.assert_array_equal(wide[0], wide[1][:, [1, 2, 3, 4, 0]])


def test_validation_and_further_training_match_names():
    moved, same = (fitted(TABLE, x, validation_data=x) for x in (MOVED, TABLE))
    assert_same(whole_state(moved), whole_state(same))
    assert moved.history.history == same.history.history


@pytest.mark.parametrize("names", [["a", "group", "height"], ["height", "group", "height"]])
def test_other_names_draw_a_warning_and_count_by_position(rbm, names):
    with pytest.warns(UserWarning, match=r"'height'\] where .* on \[.*'wéight'\].*by position"):
        found = rbm.predict(TABLE.set_axis(names, axis=1))
    np.testing.assert_array_equal(found, rbm.predict(pd.DataFrame(TABLE.to_numpy())))


def test_an_error_names_the_column(rbm):
    with pytest.raises(ValueError, match="Column 'group': "):
        rbm.predict(MOVED.assign(group=7))


def test_the_names_are_saved_with_the_weights(rbm, tmp_path):
    rbm.save(tmp_path / "rbm.keras")
    rbm.save_weights(tmp_path / "rbm.weights.h5")
    other = fitted(TABLE.set_axis(list("abc"), axis=1))
    other.load_weights(tmp_path / "rbm.weights.h5")
    for copy in (kr.load_model(tmp_path / "rbm.keras"), pickle.loads(pickle.dumps(rbm)), other):
        np.testing.assert_array_equal(copy.predict(MOVED), rbm.predict(TABLE))


@pytest.mark.parametrize("kind", ["DBN", "DBM", "estimator"])
def test_every_way_of_training_keeps_the_names(kind):
    bits = TABLE.mean() < TABLE
    if kind == "DBN":
        model = kr.DBN([3, 2], seed=0)
        model.compile()
        model.fit(bits, epochs=0, verbose=0)
    elif kind == "DBM":
        model = kr.DBM([3, 2], seed=0)
        model.pretrain(bits, verbose=0)
    else:
        model = kr.sklearn.RBMTransformer(2, n_iter=0).fit(bits).model_
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict(bits.iloc[:, ORDER]), model.predict(bits.to_numpy()))


@pytest.mark.parametrize("probabilities", [False, True])
@pytest.mark.parametrize(
    ("value", "dtype"), [(79_543_695, "float64"), (79_543_696, "float32"), (170.1, "float64")]
)
def test_observed_values_are_unchanged_and_widen_the_result_only_if_need_be(
    rbm, value, dtype, probabilities
):
    x = np.array([[170, 2, 70], [value, 1, 71]])
    for rows in (x, iter([x[:1].astype("float32"), x[1:]])):
        filled = rbm.impute(rows, steps=2, probabilities=probabilities)
        assert filled.dtype == dtype
        assert filled[:, [0, -1]].tolist() == x[:, [0, -1]].tolist()
    assert rbm.sample(clamp=x, steps=2).tolist() == x.tolist()


def test_a_released_file_keeps_its_names():
    rbm = kr.load_model(Path(__file__).parents[1] / "saved_models/fixtures/format2_named.keras")
    x = pd.DataFrame(np.eye(6), columns=list("abcdef"))
    np.testing.assert_array_equal(rbm.predict(x.iloc[:, ::-1]), rbm.predict(np.eye(6)))

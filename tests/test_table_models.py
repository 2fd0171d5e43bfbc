"""Models of DataFrames."""

import itertools
import json
import pickle
import zipfile
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from keras import ops
from scipy.special import log_softmax, logsumexp, ndtri, softmax

import keras_rbm as kr
from keras_rbm.backend import to_numpy
from keras_rbm.units import smoothing
from keras_rbm.units.ragged import Ragged


def people(rows, seed=0):
    rng = np.random.default_rng(seed)
    group = rng.integers(3, size=rows)
    height = (150 + 15 * group + rng.normal(0, 5, rows)).round(1)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "group": pd.Categorical.from_codes(group, ["short", "medium", "tall"], ordered=True),
            "town": np.array(["A", "B", "C"])[np.where(rng.random(rows) < 0.9, group, 0)],
            "height": height,
            "inches": (height / 2.54).round(2),
            "children": rng.poisson(0.5 + group),
            "member": rng.random(rows) < 0.2 + 0.3 * group,
            "source": "survey",
        }
    )


@pytest.fixture(scope="module")
def rbm():
    model = kr.RBM(8, visible="table", seed=0)
    model.fit(people(2000), epochs=40, verbose=0)
    return model


@pytest.fixture(scope="module")
def small():
    """A model of 3 × 2 × 4 rows with random weights, its rows, and their probabilities."""
    rows = pd.DataFrame(itertools.product("abc", [False, True], [1, 2, 3, 4]), columns=list("xyz"))
    model = kr.RBM(
        3, visible="table", kernel_initializer=keras.initializers.RandomNormal(0, 1.0), seed=0
    )
    model.fit(pd.concat([rows] * 100), epochs=0, verbose=0)
    values = model.get_parameters()
    signals = pd.get_dummies(rows.astype(object), dtype=float).to_numpy()
    hidden = np.logaddexp(0, signals @ values["kernel"] + values["hidden_bias"])
    return model, rows, pd.Series(softmax(signals @ values["visible_bias"] + hidden.sum(axis=1)))


@pytest.mark.both
def test_ragged_units_agree_with_a_softmax_for_each_unit():
    sizes, rng = [3, 2, 7], np.random.default_rng(0)
    bias, field = (
        rng.normal(size=12).astype("float32"),
        rng.normal(size=(2, 4, 12)).astype("float32"),
    )
    field[0, 0, :3] += 500
    units = Ragged(sizes).bind(bias=ops.convert_to_tensor(bias))
    logits, given = np.split(field + bias, [3, 5], axis=-1), ops.convert_to_tensor(field)
    means = np.concatenate([softmax(each, axis=-1) for each in logits], axis=-1)
    np.testing.assert_allclose(to_numpy(units.mean(given)), means, atol=1e-4)
    cumulant = sum(logsumexp(each, axis=-1) for each in logits)
    np.testing.assert_allclose(to_numpy(units.cumulant(given)).sum(axis=-1), cumulant, rtol=1e-5)
    draws = units.sample(ops.tile(given[1, :1], (20_000, 1)), kr.random.key(0))
    np.testing.assert_allclose(to_numpy(draws).mean(axis=0), means[1, 0], atol=0.012)
    codes = units.encoding.decode(draws)
    np.testing.assert_array_equal(to_numpy(units.encoding.encode(codes)), to_numpy(draws))


@pytest.mark.core
def test_the_penalty_is_the_variance_of_a_field_split_by_regression():
    counts, rng = [np.array([5, 25, 45, 15, 5]), np.array([15, 5, 65])], np.random.default_rng(0)
    matrix, expected = rng.normal(size=(8, 1)), 0.0
    for own, field, ordered in zip(counts, np.split(matrix[:, 0], [5]), [True, False], strict=True):
        shares = (own + 5) / (own + 5).sum()
        z = ndtri(np.cumsum(shares) - shares / 2)
        fits = (np.polyval(np.polyfit(z, field, k, w=shares**0.5), z) for k in range(3))
        left = [shares @ (field - fit) ** 2 for fit in fits]
        expected += -np.diff([*left, 0]) @ [1, 2, 3] if ordered else 4 * left[0]
    parts, tensor = (
        smoothing.Parts.of(counts, [True, False]),
        ops.convert_to_tensor(matrix, "float32"),
    )
    found = smoothing.penalty(Ragged([5, 3]), parts, tensor, [1, 2, 3, 4])
    assert float(found) == pytest.approx(expected, rel=1e-4)


@pytest.mark.core
def test_the_likelihood_and_the_surprise_agree_with_enumeration(small):
    model, rows, p = small
    found = model.log_likelihood(rows)
    np.testing.assert_allclose(found.per_row, np.log(p), atol=3e-3)
    assert model.log_likelihood(rows, sample_weight=p).value == pytest.approx(p @ found.per_row)
    surprise = model.surprise(rows)
    for name in rows:
        others = [rows[each] for each in rows if each != name]
        logs = np.log(p).groupby(others).transform(log_softmax)
        expected = (np.exp(logs) * logs).groupby(others).transform("sum") - logs
        np.testing.assert_allclose(surprise[name], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("given", "query"),
    [
        (None, "z > 0"),
        ({"x": "b"}, "x == 'b'"),
        ({"x": ["a", "c"], "z": slice(2, 3)}, "x != 'b' and 2 <= z <= 3"),
        ({"y": True, "z": 4}, "y and z == 4"),
    ],
)
def test_samples_follow_the_law_given_their_condition(small, given, query):
    model, rows, p = small
    drawn = model.sample(8000, given=given, steps=40, seed=0)
    assert len(drawn.query(query)) == len(drawn)
    found = drawn.value_counts(normalize=True).reindex(pd.MultiIndex.from_frame(rows), fill_value=0)
    expected = p * rows.eval(query)
    assert abs(found.to_numpy() - expected / expected.sum()).sum() < 0.06


def test_imputed_probabilities_agree_with_enumeration(small):
    model, rows, p = small
    row = pd.DataFrame({"z": [2], "y": [True], "x": [None]})
    found = model.impute(row, probabilities=True, steps=1000, seed=0)
    expected = p[rows.eval("y and z == 2")]
    np.testing.assert_allclose(found["x"].iloc[0], expected / expected.sum(), atol=0.03)
    assert found["y"].iloc[0].to_dict() == {False: 0, True: 1}


@pytest.mark.core
def test_a_frame_comes_back_with_its_names_order_index_dtypes_and_cells(rbm):
    whole = people(300, 1).convert_dtypes().iloc[:, ::-1].set_axis(np.arange(300) // 2 * 7)
    holes = np.random.default_rng(0).random(whole.shape) < 0.2
    holes[:, -1] = False
    holed = whole.mask(holes)
    before, filled = holed.copy(), rbm.impute(holed, seed=0)
    pd.testing.assert_frame_equal(holed, before)
    pd.testing.assert_frame_equal(filled.mask(holes), holed, check_exact=True)
    assert filled.notna().all(axis=None)
    assert (filled["group"] == whole["group"])[holed["group"].isna()].mean() > 0.85
    alone = holed["height"].isna() & holed["inches"].notna()
    assert abs(filled["height"] - whole["height"])[alone].max() < 0.11
    pd.testing.assert_frame_equal(rbm.impute(whole), whole)

    first, second = rbm.impute(holed, draws=2, seed=0)
    pd.testing.assert_frame_equal(first.mask(holes), holed, check_exact=True)
    assert not first.equals(second)
    pd.testing.assert_frame_equal(rbm.impute(holed, draws=2, seed=0)[1], second)


def test_samples_are_like_the_training_rows(rbm):
    real, new = people(2000), rbm.sample(2000, steps=200, seed=0)
    pd.testing.assert_series_equal(new.dtypes, real.dtypes)
    means = [x.groupby("group")[["height", "children", "member"]].mean() for x in (new, real)]
    assert (abs(means[0] - means[1]) < [1.5, 0.2, 0.08]).all(axis=None)
    assert abs(new["height"] / 2.54 - new["inches"]).max() < 0.04


@pytest.mark.parametrize("name", ["height", "inches"])
def test_a_condition_on_either_side_of_a_relation_reaches_the_other_columns(rbm, name):
    low = {"height": 178, "inches": 70}[name]
    for wanted in (low + 2, slice(low, None)):
        new = rbm.sample(2000, given={name: wanted}, steps=200, seed=0)
        assert new[name].min() >= low
        assert (new["group"] == "tall").mean() > 0.85
        assert abs(new["height"] / 2.54 - new["inches"]).max() < 0.04


def test_ranges_on_both_sides_of_a_relation_keep_it(rbm):
    new = rbm.sample(
        2000, given={"height": slice(150, 170), "inches": slice(63, 75)}, steps=20, seed=0
    )
    assert len(new.query("height <= 170 and inches >= 63")) == 2000
    assert abs(new["height"] / 2.54 - new["inches"]).max() < 0.04
    with pytest.raises(ValueError, match="Only 0 of"):
        rbm.sample(2000, given={"height": slice(140, 150), "inches": slice(70, 75)}, steps=2)


def test_the_odd_cell_of_a_row_has_the_most_surprise(rbm):
    rows = people(300, 2).astype({"children": float})
    rows.loc[0, "children"], rows.loc[1, "town"], rows.loc[2, "source"] = 90, "Z", "guess"
    rows.loc[3, "inches"] += 3
    rows.loc[4, "children"] = np.nan
    found = rbm.surprise(rows)
    assert list(found) == list(rows)[1:]
    assert found.idxmax(axis=1)[:3].tolist() == ["children", "town", "source"]
    assert found.loc[3].idxmax() in ("height", "inches")
    assert set(found.sum(axis=1).nlargest(6).index) >= {0, 1, 2, 3}
    assert found.isna().sum().sum() == 1


@pytest.mark.core
def test_the_schema_is_saved_as_data(rbm, tmp_path):
    rbm.save(path := tmp_path / "table.keras")
    config = json.loads(zipfile.ZipFile(path).read("config.json"))["config"]["visible"]["config"]
    assert set(json.loads(config["schema"])["columns"][2]["cells"]["categories"]) == set("ABC")
    for again in (kr.load_model(path), pickle.loads(pickle.dumps(rbm))):
        pd.testing.assert_frame_equal(again.column_types(), rbm.column_types())
        pd.testing.assert_frame_equal(*(m.sample(5, steps=4, seed=0) for m in (again, rbm)))


def test_the_other_methods_take_frames_or_say_why_not(rbm, tmp_path):
    rows = people(60, 3)
    assert rbm.predict(rows).shape == (60, 8)
    np.testing.assert_array_equal(rbm.free_energy(rows), rbm.free_energy(rows.iloc[:, ::-1]))
    assert (rbm.reconstruct(rows)["group"] == rows["group"]).mean() > 0.9
    assert rbm.sample(start=rows, steps=2).dtypes.equals(rows.dtypes)
    assert kr.diagnostics.compare(people(500), people(500, 1), "table").pair_correlation > 0.7
    report = kr.diagnostics.diagnose(rbm, people(300, 4), steps=50, seed=0)
    assert report.pair_correlation > 0.7
    assert list(report.samples) == list(rows)
    for call in (lambda: rbm.export(tmp_path / "x"), lambda: rbm.to_classifier(2)):
        with pytest.raises(ValueError, match="encoded by pandas"):
            call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.impute(np.zeros((2, 8))), "must be a pandas DataFrame"),
        (lambda m: m.fit(people(5)[:0]), "rows and columns"),
        (lambda m: m.predict(people(5).rename(columns={"id": "town"})), "Two columns"),
        (lambda m: m.sample(given={"twon": "A"}), "modelled columns are"),
        (lambda m: m.sample(given={"town": "a"}), r"No training row has 'a'.*'A'"),
        (lambda m: m.sample(given={"town": slice("A", "B")}), "no order"),
        (lambda m: m.sample(given={"height": 500}), "ran from"),
        (lambda m: m.sample(given={"height": slice(500, 600)}), "Widen"),
        (lambda m: m.sample(given={"children": 1.5}), "cannot hold"),
        (lambda m: m.sample(given={"children": None}), "missing value"),
        (lambda m: m.sample(10**9), "limit"),
        (lambda m: kr.RBM(2).sample(given={"a": 1}), 'visible="table"'),
        (lambda m: kr.RBM(2, visible="table").sample(), "not seen its table"),
        (lambda m: kr.RBM(2, visible="table").fit(people(50)[["id", "source"]]), "No column"),
        (lambda m: kr.RBM(2, hidden="table"), "A table is visible"),
        (lambda m: kr.units.Table({"a": "text"}), "category"),
    ],
    ids=range(16),
)
def test_a_bad_request_names_its_cause(rbm, call, message):
    with pytest.raises(ValueError, match=message):
        call(rbm)


def test_fit_shows_the_types_and_ignores_rows_of_weight_zero(capsys):
    rows = people(100).assign(town=["A", "B"] * 49 + ["X"] * 2)
    model = kr.RBM(2, visible=kr.units.Table({"children": "category"}))
    model.fit(rows, sample_weight=rows["town"] != "X", epochs=0, verbose=2)
    out = capsys.readouterr().out
    assert model.column_types().to_string() in out
    assert model.column_types().loc[["town", "children"], "type"].tolist() == ["category"] * 2
    assert "X" not in out


@pytest.mark.skipif(keras.backend.backend() != "jax", reason="counts JAX's operations")
def test_the_program_does_not_grow_with_the_columns():
    import jax

    def operations(copies):
        rows = pd.concat([people(60, i).add_suffix(f"_{i}") for i in range(copies)], axis=1)
        model = kr.RBM(2, visible="table")
        model.fit(rows, epochs=0, verbose=0)
        machine, key = model.machine(), kr.random.key(0)
        x = ops.zeros((4, model.layer.store.row_shape[0]))
        program = jax.make_jaxpr(lambda x: machine.energy(machine.gibbs(machine.encode(x), key)))(x)
        return len(program.eqns)

    assert operations(1) == operations(12)


@pytest.mark.parametrize("kind", ["DBM", "DBN", "ClassRBM"])
def test_the_other_models_take_tables(kind, tmp_path):
    rows = people(100)
    sizes = [4, 2] if kind == "ClassRBM" else [[4, 2]]
    model = getattr(kr, kind)(*sizes, visible="table", seed=0)
    if kind == "DBM":
        model.pretrain(rows, 1, verbose=0)
    model.fit(rows, rows["member"] * 1, epochs=2, validation_split=0.2, verbose=0)
    model.save(tmp_path / "m.keras")
    new = kr.load_model(tmp_path / "m.keras").sample(8, given={"town": "B"}, steps=4)
    assert new.dtypes.equals(rows.dtypes)
    assert set(new["town"]) == {"B"}


@pytest.mark.filterwarnings("ignore::keras_rbm.FitWarning")
def test_tune_takes_a_table():
    model = kr.tune(people(200), people(50, 1), seconds=1, visible="table", units=4, verbose=0)
    assert np.isfinite(model.trials[0]["val_log_likelihood"])
    assert model.column_types().loc["town", "type"] == "category"


def test_an_array_can_be_filled_by_several_draws():
    model = kr.RBM.from_parameters(np.zeros((2, 1)), [0, 0], [0])
    draws = np.array(model.impute([[1, np.nan]] * 8, draws=50, steps=2, seed=0))
    np.testing.assert_allclose(draws.mean(axis=(0, 1)), [1, 0.5], atol=0.08)


def test_the_imputer_keeps_a_frames_dtypes_and_fills_an_array():
    whole = people(300).drop(columns="id").convert_dtypes()
    holed = whole.mask(np.random.default_rng(0).random(whole.shape) < 0.2)
    imputer = kr.sklearn.RBMImputer(8, n_iter=60, random_state=0).fit(holed)
    assert imputer.transform(holed).dtype == object
    filled = imputer.set_output(transform="pandas").transform(holed)
    pd.testing.assert_frame_equal(filled.mask(holed.isna()), holed)
    assert (filled["town"] == whole["town"])[holed["town"].isna()].mean() > 0.7
    assert not imputer.set_params(sample_posterior=True).transform(holed).equals(filled)
    constant = kr.sklearn.RBMImputer().fit_transform([[1, np.nan], [np.nan, 2]])
    np.testing.assert_array_equal(constant, [[1, 2], [1, 2]])


@pytest.mark.core
def test_a_file_with_the_first_schema_format_opens_whole():
    model = kr.load_model(Path(__file__).parents[1] / "saved_models/fixtures/tables/schema1.keras")
    rows = people(3, 1)
    assert model.column_types()["type"].tolist() == [
        "identifier",
        "ordered",
        "category",
        "number",
        "number",
        "count",
        "boolean",
        "constant",
    ]
    np.testing.assert_allclose(
        model.log_likelihood(rows).per_row, [-10.4984, -10.9634, -13.2016], atol=1e-3
    )

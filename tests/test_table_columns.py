"""A table's types, laws and relations, which need no machine."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow
import pytest

from keras_rbm.tables import decoding, inference, scores
from keras_rbm.tables.categories import Categories
from keras_rbm.tables.numbers import Numbers
from keras_rbm.tables.schema import TableSchema

pytestmark = pytest.mark.core
ROWS = 300


def inferred(frame, **types):
    return TableSchema.from_json(inference.infer(frame, types, None, True).to_json())


def independent_levels(schema, rows, rng):
    shares = [law.level_counts / law.level_counts.sum() for law in schema.laws]
    return np.column_stack([rng.choice(len(p), rows, p=p) for p in shares])


def overall_means(schema, rows):
    shares = np.concatenate([law.level_counts / law.level_counts.sum() for law in schema.laws])
    return np.tile(shares, (rows, 1))


def best(schema, frame):
    values = schema.values(frame)
    found = decoding.best(schema, values, schema.levels(values), overall_means(schema, len(frame)))
    return decoding.filled(schema, frame, found)


def drawn(schema, rows):
    rng, blank = np.random.default_rng(0), schema.blank(rows)
    levels = independent_levels(schema, rows, rng)
    return decoding.new(schema, decoding.drawn(schema, blank, np.nan * levels, levels, rng))


def columns():
    rng = np.random.default_rng(0)

    def pick(*values, dtype=None):
        return pd.Series([values[i] for i in rng.integers(len(values), size=ROWS)], dtype=dtype)

    days = pd.Series(
        pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=ROWS), "D")
    )
    real = pd.Series(rng.lognormal(size=ROWS))
    return {
        "text": ("category", pick("a", "None", "NA")),
        "object": ("category", pick("a", 1, 2.5, dtype=object)),
        "codes": ("category", pick("01040", "10115", "20095")),
        "categorical": ("category", pick(3, 1, dtype=pd.CategoricalDtype([3, 2, 1]))),
        "ordered": ("ordered", pick("S", "L", dtype=pd.CategoricalDtype(["S", "M", "L"], True))),
        "intervals": ("ordered", pd.cut(real, [0, 0.5, 1, 100])),
        "bool": ("boolean", pick(True, False)),
        "nullable_bool": ("boolean", pick(True, False, dtype="boolean")),
        "count": ("count", pd.Series(rng.poisson(2, ROWS), dtype="uint8")),
        "nullable_count": ("count", pd.Series(rng.poisson(200, ROWS), dtype="Int32")),
        "arrow": ("count", pd.Series(rng.poisson(20, ROWS), dtype="int64[pyarrow]")),
        "skewed": ("number", real),
        "float32": ("number", real.round(2).astype("float32")),
        "tiny": ("number", real * 1e-30),
        "huge": ("number", real * 1e30),
        "bounded": ("number", pd.Series(rng.beta(0.3, 0.3, ROWS))),
        "heavy": ("number", pd.Series(rng.standard_cauchy(ROWS))),
        "zeros": ("number", real.where(rng.random(ROWS) < 0.1, 0)),
        "number_text": ("number", real.map("{:.2f}".format)),
        "decimal": ("number", real.map(lambda x: decimal.Decimal(f"{x:.2f}"))),
        "days": ("date", days),
        "zoned": ("date", days.dt.tz_localize("Europe/Berlin")),
        "seconds": ("date", (days + pd.to_timedelta(real, "h")).astype("datetime64[s]")),
        "python_dates": ("date", days.dt.date),
        "iso": ("date", days.dt.strftime("%Y-%m-%d")),
        "day_first": ("date", days.dt.strftime("%d/%m/%Y")),
        "short_year": ("date", days.dt.strftime("%d-%b-%y")),
        "named_month": ("date", days.dt.strftime("%b %d, %Y")),
        "compact": ("date", days.dt.strftime("%Y%m%d").astype(int)),
        "periods": ("date", days.dt.to_period("M")),
        "dateutil": ("date", days.dt.tz_localize("dateutil/Europe/Berlin")),
        "arrow_dates": ("date", days.astype("date32[pyarrow]")),
        "arrow_text": ("category", pick("a", "b", dtype=pd.ArrowDtype(pyarrow.string()))),
        "keys": ("count", pick(*range(0, 300, 7), dtype=object)),
        "duration": ("duration", days - days.min()),
        "constant": ("constant", pick(7.5)),
        "constant_text": ("constant", pick("x")),
    }


COLUMNS = columns()


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.filterwarnings("ignore:Column 'x'.*far apart")
def test_a_column_gets_its_type_and_valid_cells_in_its_own_dtype(name):
    kind, series = COLUMNS[name]
    frame = pd.DataFrame({"x": series, "other": np.arange(ROWS) % 2})
    schema = inferred(frame)
    assert decoding.description(schema).loc["x", "type"] == kind

    holed = frame.mask(pd.DataFrame({"x": np.arange(ROWS) % 3 == 0, "other": False}))
    holed.index = holed.index[::-1] // 2
    filled, new = best(schema, holed), drawn(schema, 500)
    pd.testing.assert_series_equal(filled.dtypes, holed.dtypes)
    assert set(map(type, filled["x"])) <= set(map(type, holed["x"].dropna()))
    if name not in ("dateutil", "arrow_text"):  # pandas has no name for their dtypes.
        pd.testing.assert_series_equal(new.dtypes, frame.dtypes)
    pd.testing.assert_frame_equal(filled[holed["x"].notna()], holed.dropna(), check_exact=True)
    real = schema.values(frame)[:, 0]
    for found in (filled, new):
        values = schema.values(found)[:, 0]
        assert real.min() <= values.min()
        assert values.max() <= real.max()
    if kind in ("category", "ordered", "boolean", "constant"):
        assert set(new["x"]) == set(series)
    else:
        shares = [np.mean(x <= np.quantile(real, 0.4)) for x in (real, values)]
        assert shares[1] == pytest.approx(shares[0], abs=0.08)


def test_drawn_numbers_keep_their_grid_their_zeros_and_their_spelling():
    frame = pd.DataFrame({name: COLUMNS[name][1] for name in ("zeros", "zoned", "day_first")})
    frame["fives"] = np.random.default_rng(1).integers(1, 200, ROWS) * 5
    frame["cents"] = np.random.default_rng(2).lognormal(size=ROWS).round(2)
    new = drawn(inferred(frame), 2000)
    assert (new["zeros"] == 0).mean() == pytest.approx((frame["zeros"] == 0).mean(), abs=0.03)
    assert (new["zoned"].dt.hour == 0).all()
    assert pd.to_datetime(new["day_first"], format="%d/%m/%Y").notna().all()
    assert (new["fives"] % 5 == 0).all()
    assert (new["cents"] == new["cents"].round(2)).all()


@pytest.mark.parametrize(
    ("spelling", "pattern", "step"),
    [
        ("%d.%m.%Y", r"01\.\d\d\.\d{4}", "MS"),
        ("%Y-%m-%d", r"\d{4}-\d\d-(28|29|30|31)", "ME"),
        ("%Y-%m-%dT%H:%M:%S+02:00", r".{10}T00:00:00\+02:00", "D"),
        ("%Y-%m-%dT%H:%M:%S.000Z", r".{10}T\d\d:00:00\.000Z", "h"),
        ("%Y-%m-%d %H:%M:%S UTC", r".{10} \d\d:00:00 UTC", "h"),
        ("%H:%M", r"\d\d:\d[05]", "5min"),
    ],
)
def test_dates_in_text_keep_their_format_and_their_place_in_the_month(spelling, pattern, step):
    frame = pd.DataFrame(
        {"x": pd.date_range("1990-01-01", periods=100, freq=step).strftime(spelling)}
    )
    if step == "MS":
        with pytest.warns(UserWarning, match=r"read as '%d.%m.%Y', but fit '%m.%d.%Y'"):
            inferred(frame)
    new = drawn(inferred(frame, **{"x": spelling} if step == "MS" else {}), 300)["x"]
    assert new.str.fullmatch(pattern).all()
    assert new.nunique() > 80


@pytest.mark.parametrize("count", [1, 100])
def test_values_far_from_the_rest_are_named_and_spoil_no_guess(count):
    x = np.random.default_rng(0).normal(50_000, 8000, 600).round()
    x[:count] = 999_999_999
    with pytest.warns(UserWarning, match=f"{count} of its cells, such as 999999999"):
        schema = inferred(pd.DataFrame({"x": x}))
    assert best(schema, pd.DataFrame({"x": [np.nan]}))["x"][0] == pytest.approx(50_000, rel=0.03)
    new = drawn(schema, 3000)["x"]
    assert set(new[new > 90_000]) == ({999_999_999} if count > 1 else set())


def test_shares_keep_their_sum_and_a_product_survives_a_zero():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(100 * rng.dirichlet([1, 1, 1], 400), columns=list("abc"))
    frame["q"], frame["p"] = np.r_[0, rng.integers(1, 10, 399)], rng.lognormal(size=400)
    new = drawn(inferred(frame.assign(t=frame["q"] * frame["p"])), 2000)
    np.testing.assert_allclose(new[list("abc")].sum(axis=1), 100, atol=0.01)
    assert np.isclose(new["t"], new["q"] * new["p"]).mean() > 0.98
    assert (new >= 0).all(axis=None)


def test_identifiers_and_empty_columns_are_left_out_and_never_copied():
    frame = pd.DataFrame(
        {
            "serial": np.arange(50) + 100,
            "customer_id": np.arange(50) * 977,
            "name": [f"person {i}" for i in range(50)],
            "notes": np.nan,
            "paid": np.arange(50) * 977,
        }
    )
    schema = inferred(frame)
    assert list(decoding.description(schema)["type"]) == [*["identifier"] * 3, "empty", "count"]
    new = drawn(schema, 80)
    pd.testing.assert_series_equal(new.dtypes, frame.dtypes)
    for name in frame.columns[:3]:
        assert new[name].is_unique
        assert not new[name].isin(frame[name]).any()
    assert new["notes"].isna().all()


def test_types_can_be_given():
    frame = pd.DataFrame({"zip": [10, 20, 30] * 9, "size": ["M", "L", "S"] * 9, "n": range(27)})
    found = decoding.description(
        inferred(frame, zip="category", size=["S", "M", "L"], n="identifier")
    )
    assert list(found["type"]) == ["category", "ordered", "identifier"]
    assert found.loc["size", "remark"] == "S < M < L"
    with pytest.raises(ValueError, match=r"'size', row 1: 'L' is not among"):
        inferred(frame, size=["S", "M"])
    with pytest.raises(ValueError, match="no order of its own"):
        inferred(frame, size="ordered")
    with pytest.raises(ValueError, match=r"type is given for \['Zip'\]"):
        inferred(frame, Zip="category")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*np.arange(30) / 7, np.inf], "row 30: 'inf' is not a finite number"),
        ([*map(str, np.arange(30) / 8), "?"], r"row 30: '\?' is not a number"),
        ([*(f"2020-01-{day:02}" for day in range(1, 31)), "soon"], "row 30: 'soon' is not a date"),
        ([[1, 2]] * 31, "not single values"),
    ],
)
def test_a_bad_cell_is_named(cells, message):
    with pytest.raises(ValueError, match=message):
        inferred(pd.DataFrame({"x": cells}))


def test_labels_that_differ_by_case_or_spaces_draw_a_warning():
    for twin in ("male", " Male"):
        with pytest.warns(UserWarning, match="only by case or spaces"):
            inferred(pd.DataFrame({"sex": ["Male", twin, "Female"] * 3}))


def test_rare_categories_share_a_level_and_a_new_one_has_none():
    frame = pd.DataFrame({"x": ["a"] * 20 + ["b"] * 2 + ["c", "d", "e"]})
    schema = inferred(frame)
    later = pd.DataFrame({"x": ["a", "b", "c", "e", "new", None]})
    np.testing.assert_array_equal(
        schema.levels(schema.values(later))[:, 0], [0, 1, 2, 2, np.nan, np.nan]
    )
    assert set(drawn(schema, 500)["x"]) == set("abcde")
    assert best(schema, later)["x"].tolist() == ["a", "b", "c", "e", "new", "a"]
    with pytest.warns(UserWarning, match="training lacked"):
        schema.values(frame.map(str.upper))
    assert len(Categories.of(np.full(1500, 3), False).level_counts) == 1001


@pytest.mark.parametrize("name", ["poisson", "spiked", "few"])
def test_the_law_on_a_grid_sums_to_one_in_each_level_and_matches_its_draws(name):
    rng = np.random.default_rng(0)
    x = {
        "poisson": rng.poisson(300, 400),
        "spiked": rng.integers(200, size=400) * (rng.random(400) < 0.5),
        "few": rng.choice([1, 2, 5, 9], 400),
    }[name]
    law, grid = Numbers.of(x.astype(float), 8), np.arange(-100_000.0, 100_000)
    masses, levels = np.exp(law.log_probability(grid)), law.levels(grid).astype(int)
    np.testing.assert_allclose(np.bincount(levels, masses), 1, atol=1e-5)
    for level in np.flatnonzero(law.level_counts > 30):
        draws = law.draw(np.full(50_000, level), rng)
        found = np.bincount((draws - grid[0]).astype(int), minlength=len(grid)) / len(draws)
        assert abs(found - masses * (levels == level)).sum() < 0.08
        mean, _ = law.moments(np.eye(len(law.level_counts))[level])
        assert mean == pytest.approx(draws.mean(), abs=0.02 * draws.std() + 1e-9)


def test_a_density_with_an_atom_integrates_to_one():
    rng = np.random.default_rng(0)
    law = Numbers.of(rng.lognormal(size=300) * (rng.random(300) < 0.5), 8)
    points = np.sinh(np.linspace(-9, 9, 2_000_000))
    masses = np.exp(law.log_probability(points)) * np.gradient(points)
    totals = np.bincount(law.levels(points).astype(int), masses)
    totals[0] += np.exp(law.log_probability(np.zeros(1)))[0]
    np.testing.assert_allclose(totals, 1, atol=5e-3)


def test_a_narrowed_law_has_the_rows_of_its_range():
    x = np.random.default_rng(0).integers(100, size=5000).astype(float)
    law = Numbers.of(x, 6).within(20, 41.5)
    assert law.counts.sum() == pytest.approx(np.sum((x >= 20) & (x <= 41)))
    levels = np.flatnonzero(law.level_counts).repeat(500)
    assert set(law.draw(levels, np.random.default_rng(0))) == set(range(20, 42))


def related(rows=400):
    rng = np.random.default_rng(0)
    a, b, radius, free = rng.lognormal(3, 0.5, (4, rows)).round(2)
    frame = pd.DataFrame(
        {"total": (a + b).round(2), "a": a, "b": b, "radius": radius, "free": free}
    )
    return frame.assign(area=np.pi * radius**2 * rng.lognormal(0, 0.01, rows))


def test_tight_relations_hold_in_draws_and_fill_cells_in_either_direction():
    frame = related()
    holes = np.random.default_rng(1).random(frame.shape) < 0.2
    schema = inferred(frame.mask(holes))
    assert sorted(len(group.columns) for group in schema.groups) == [2, 3]
    filled, new = best(schema, frame.mask(holes)), drawn(schema, 1000)
    for rows in (filled, new):
        assert np.mean(abs(rows["total"] - rows["a"] - rows["b"]) < 0.005) > 0.99
        assert np.log(rows["area"] / rows["radius"] ** 2).std() < 0.015
        assert (rows > 0).all(axis=None)
    alone = holes[:, :3].sum(axis=1) == 1
    np.testing.assert_allclose(filled.iloc[alone, :3], frame.iloc[alone, :3], atol=0.005)
    alone = holes[:, 3] & ~holes[:, 5]
    np.testing.assert_allclose(filled["radius"][alone], frame["radius"][alone], rtol=0.02)


def test_a_relation_survives_outliers_and_noise_makes_none():
    frame = related()
    frame.loc[:2, "total"] = [1e6, 0, 300]
    with pytest.warns(UserWarning, match="far apart"):
        schema = inferred(frame)
    assert sorted(len(group.columns) for group in schema.groups) == [2, 3]
    filled = best(schema, frame.assign(total=np.nan))
    np.testing.assert_allclose(filled["total"], frame["a"] + frame["b"])
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 60)))
    assert not inferred(noise).groups


def test_missing_members_get_the_normal_laws_conditional_moments():
    (group,) = inferred(related()[["total", "a", "b"]]).groups
    means, variances = np.array([0.3, -0.2, 0.1]), np.array([1.0, 0.5, 0.2])
    inverse = np.linalg.inv(np.eye(3) - group.weights)
    mean, joint = inverse @ (means + group.offset), inverse @ np.diag(variances) @ inverse.T
    found, left = group.solve(np.array([[np.nan, np.nan, 2.0]]), means, variances)
    gain = joint[:, 2] / joint[2, 2]
    np.testing.assert_allclose(found[0], mean + gain * (2 - mean[2]))
    np.testing.assert_allclose(left[0], np.diag(joint) - gain * joint[2], atol=1e-12)


@pytest.mark.parametrize("power", [1, 2])
def test_the_density_of_a_dependent_column_integrates_to_one(power):
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=300)
    noise = rng.normal(0, 0.01, 300)
    schema = inferred(
        pd.DataFrame({"x": x, "y": 3 * x + noise if power == 1 else x**2 * np.exp(noise)})
    )
    (group,) = schema.groups
    assert group.logged.all() == (power == 2)
    free, dependent = group.columns
    values = np.tile(
        schema.values(best(schema, pd.DataFrame({"x": [2.0], "y": np.nan}))), (200_001, 1)
    )
    values[:, dependent] += np.linspace(-1, 1, len(values))
    own = scores.within_levels(schema, values) - schema.modelled[free].log_probability(
        values[:, free]
    )
    totals = np.bincount(schema.levels(values)[:, dependent].astype(int), np.exp(own) * 1e-5)
    np.testing.assert_allclose(totals, 1, atol=0.02)


def test_cells_are_matched_whatever_dtype_a_later_frame_has():
    frame = pd.DataFrame(
        {"n": [1, 2, 2] * 9, "c": ["x", "x", "y"] * 9, "b": [True, True, False] * 9}
    )
    frame["day"] = datetime.date(2020, 1, 2)
    schema = inferred(frame, n="category")
    later = pd.DataFrame({"b": ["False", None], "c": np.nan, "n": [1.0, np.nan], "day": np.nan})
    filled = best(schema, later.assign(extra=[np.nan, 1]))
    assert filled.iloc[1].tolist() == ["True", "x", 2.0, datetime.date(2020, 1, 2), 1]
    np.testing.assert_array_equal(schema.levels(schema.values(later))[0], [1, np.nan, 1])
    with pytest.raises(ValueError, match=r"lacks the columns \['c'\]"):
        schema.values(frame.drop(columns="c"))

"""Real columns whose scale would spoil training are named, and others draw no warning."""

import keras
import numpy as np
import pandas as pd
import pytest

import keras_rbm as kr
from keras_rbm.data.batch import Batch
from keras_rbm.data.survey import Survey
from tests.support import compiled

RNG = np.random.default_rng(0)
X = RNG.normal(60, 10, (600, 4))


def started(x, model=None, **options):
    model = model or compiled(**{"visible": "gaussian", "sampler": "cd", **options})
    model.fit(x, epochs=0, verbose=0)
    return model


def with_cell(value, x=X):
    x = x.copy()
    x[-1, 2] = value
    return x


@pytest.mark.parametrize("value", [250_000, -9999])
def test_an_outlier_is_named_with_its_column(value):
    message = rf"Column 2: outliers, such as {value} among values near \d\d.*NaN"
    for model in (None, started(X)):
        with pytest.warns(kr.FitWarning, match=message):
            started(with_cell(value), model)


def test_an_outlier_is_found_in_a_mixed_table_with_gaps_and_in_every_model():
    table = pd.DataFrame(with_cell(-9999), columns=list("abcd")).assign(a=np.arange(600) % 3)
    table = table.mask(np.eye(600, 4, dtype=bool))
    options = {"visible": kr.units.Mixed(["categorical", ("gaussian", 3)]), "allow_missing": True}
    dbn = kr.DBN([2, 2], **options)
    dbn.compile()
    for start in (
        lambda x: started(x, dbn),
        kr.layers.DBMLayer([2, 2], **options).adapt,
        lambda x: started(iter([x[:300], x[300:]]), **options),
    ):
        with pytest.warns(kr.FitWarning, match="Column 'c': outliers"):
            start(table)


def test_an_outlier_is_found_beyond_the_sample_of_sorted_rows():
    x = np.linspace([0, 0], [1, 1], 50_000)
    x[-1, 1] = 1e4
    survey = Survey.of(Batch(part) for part in np.split(x, 100))
    np.testing.assert_array_equal(survey.farthest, [np.nan, 1e4])
    np.testing.assert_allclose(survey.usual.spread, 12**-0.5, rtol=0.1)


def test_sparse_skewed_clustered_and_empty_columns_draw_no_warning():
    sparse = RNG.random((600, 50)) * (RNG.random((600, 50)) < np.linspace(0, 0.3, 50))
    clusters = X + 1e4 * (RNG.random((600, 1)) < 0.08)
    x = np.c_[sparse, RNG.lognormal(size=(600, 10)), clusters, np.full(600, np.nan)]
    started(x, started(x, allow_missing=True))
    weighted = compiled(visible="gaussian")
    weighted.fit(with_cell(1e9), sample_weight=np.arange(600) < 599, epochs=0)


@pytest.mark.parametrize(
    ("first", "then"),
    [(X[:1], X), (X, X * 100), (X, X / 100), (X, X + 100), (X - 60, (X - 60) / 100)],
    ids=["one row", "larger", "smaller", "moved", "narrower"],
)
def test_data_unlike_the_first_is_told_why_it_will_fit_poorly(first, then):
    for later in (then, iter([then])):
        with pytest.warns(kr.FitWarning, match="Columns 0, 1, 2, 3: .*first data.*new model"):
            started(later, started(first))


def test_a_loop_over_batches_is_told_too_unless_it_starts_from_typical_rows():
    rbm, prepared = compiled(visible="gaussian", sampler="cd"), started(X)
    rbm.train_on_batch(X[:1])
    with pytest.warns(kr.FitWarning, match=r"first data.*epochs=0"):
        rbm.train_on_batch(X[:8])
    for rows in (X[:1], X[1:3], X[3:11]):
        prepared.train_on_batch(rows)


def test_a_given_scale_is_not_blamed_on_the_first_data():
    given = kr.RBM.from_parameters(
        np.zeros((4, 1)), [60] * 4, [0], visible="gaussian", visible_scale=[0.1] * 4
    )
    given.compile()
    started(X, started(X, given))
    started(X, started(X[:1], visible=kr.units.Gaussian(10)))


@pytest.mark.parametrize(("scale", "shown"), [(2e-25, "2e-24"), (2e25, r"2e\+26")])
def test_an_extreme_scale_is_named(scale, shown):
    with pytest.warns(kr.FitWarning, match=f"Column 1: a scale of {shown} .*Rescale"):
        started(X * [1, scale, 1, 1])


def test_divergence_at_an_extreme_scale_blames_the_scale():
    rbm = compiled(visible="gaussian", sampler="cd", optimizer=keras.optimizers.SGD(1e30))
    with pytest.warns(kr.FitWarning), pytest.raises(FloatingPointError, match=r"scale of \de-2"):
        rbm.fit(X * 1e-25, verbose=0)

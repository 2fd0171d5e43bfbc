import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.special import expit
from sklearn.datasets import load_digits, make_friedman1
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import keras_rbm as kr
from keras_rbm.sklearn import DBNClassifier, DBNRegressor, RBMImputer, RBMTransformer
from tests.support import patterns

X = patterns(200)
SMALL = {"hidden_layer_sizes": (8,), "pretrain_epochs": 1, "epochs": 40, "learning_rate": 0.05}
ESTIMATORS = [RBMTransformer(4, n_iter=2), DBNClassifier(**SMALL), DBNRegressor(**SMALL)]
# Without updates it compiles no step, and still fills from the columns' frequencies.
ESTIMATORS.append(RBMImputer(2, n_iter=0))


@pytest.fixture(scope="module")
def rbm():
    return RBMTransformer(5, n_iter=10, random_state=0).fit(X)


def twin_of(rbm):
    """scikit-learn's own estimator with the same weights."""
    twin = BernoulliRBM(5, n_iter=0, random_state=0).fit(X)
    for name in ("components_", "intercept_hidden_", "intercept_visible_"):
        setattr(twin, name, getattr(rbm, name))
    return twin


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_it_has_the_arguments_methods_and_attributes_of_bernoulli_rbm(rbm):
    theirs = BernoulliRBM(5, n_iter=1).fit(X)
    assert list(inspect.signature(RBMTransformer).parameters)[:-1] == list(
        inspect.signature(BernoulliRBM).parameters
    )
    assert {name for name in dir(theirs) if not name.startswith("_")} <= set(dir(rbm))
    for name in ("components_", "intercept_hidden_", "intercept_visible_", "h_samples_"):
        ours, expected = getattr(rbm, name), getattr(theirs, name)
        assert (ours.shape, ours.dtype) == (expected.shape, np.float32)
    np.testing.assert_allclose(rbm.transform(X), twin_of(rbm).transform(X), atol=1e-6)
    np.testing.assert_allclose(rbm.transform(X), rbm.model_.predict(X), atol=1e-6)


def test_scores_are_the_mean_of_scikit_learns_noisy_ones(rbm):
    noisy = twin_of(rbm).score_samples(X[:5].repeat(20_000, axis=0)).reshape(5, -1)
    errors = (rbm.score_samples(X[:5]) - noisy.mean(axis=1)) / noisy.std(axis=1) * np.sqrt(20_000)
    assert abs(errors).max() < 4
    assert rbm.score_samples(X).mean() > rbm.score_samples(1 - X).mean() + 2


def test_gibbs_draws_as_scikit_learn_does_and_anew_at_each_call(rbm):
    rows = X[:1].repeat(20_000, axis=0)
    first, second = rbm.gibbs(rows), rbm.gibbs(scipy.sparse.csr_matrix(rows))
    assert (first.dtype, rbm.gibbs(X[0]).shape) == (bool, (12,))
    assert not np.array_equal(first, second)
    for draws in (first, second):
        np.testing.assert_allclose(draws.mean(0), twin_of(rbm).gibbs(rows).mean(0), atol=0.02)


def test_sparse_rows_a_table_and_a_pickle_give_the_same_result(rbm):
    sparse = RBMTransformer(5, n_iter=10, random_state=0).fit(scipy.sparse.coo_matrix(X))
    np.testing.assert_array_equal(sparse.components_, rbm.components_)
    copy = pickle.loads(pickle.dumps(sparse))
    rows = scipy.sparse.csc_array(X)
    np.testing.assert_allclose(copy.transform(rows), rbm.transform(X), atol=1e-6)
    np.testing.assert_array_equal(copy.score_samples(rows), rbm.score_samples(X))
    table = copy.set_output(transform="pandas").transform(X)
    assert table.columns.tolist() == [f"rbmtransformer{index}" for index in range(5)]


def test_partial_fit_makes_one_update_at_the_current_rate_and_learns():
    rbm = RBMTransformer(5, learning_rate=0.2, random_state=0).partial_fit(X[:20])
    start = rbm.score_samples(X).mean()
    for batch in np.split(np.tile(X, (15, 1)), 150):
        rbm.partial_fit(batch)
    assert rbm.model_.optimizer.iterations.numpy() == 151
    assert rbm.score_samples(X).mean() > start + 1
    before = rbm.components_
    after = rbm.set_params(learning_rate=1e-6).partial_fit(X[:20]).components_
    assert 0 < abs(after - before).max() < 2e-6


def test_partial_fit_learns_by_default_and_changes_its_optimiser_with_the_kind_of_rate():
    rbm = RBMTransformer(5, random_state=0).partial_fit(X[:10])
    for batch in np.split(np.tile(X, (25, 1)), 500):
        rbm.partial_fit(batch)
    theirs = BernoulliRBM(5, n_iter=25, random_state=0).fit(X)
    assert rbm.score_samples(X).mean() > theirs.score_samples(X.repeat(50, axis=0)).mean() - 0.5
    kinds = [
        type(rbm.set_params(learning_rate=rate).partial_fit(X[:10]).model_.optimizer).__name__
        for rate in (0.1, "auto")
    ]
    assert kinds == ["SGD", "DecayingRMSprop"]


def test_raw_real_columns_get_gaussian_units_and_a_scalers_rounding_does_not():
    raw = X * np.arange(1, 13) + np.random.default_rng(0).normal(50, 0.3, X.shape)
    rbm = RBMTransformer(5, n_iter=5, random_state=0).fit(raw)
    assert rbm.visible_ == "gaussian"
    assert rbm.transform(raw).std() > 0.2
    np.testing.assert_allclose(rbm.transform(raw), rbm.model_.predict(raw), atol=1e-3)
    assert rbm.score_samples(raw).mean() > rbm.score_samples(raw + 3).mean()
    rounded = X.astype("float64") * (1 + 8e-6) - 1e-9
    for rows in (rounded, scipy.sparse.csr_array(rounded)):
        assert RBMTransformer(2, n_iter=0).fit(rows).visible_ == "bernoulli"
    with pytest.raises(ValueError, match=r"inputs in \[0, 1\]"):
        RBMTransformer(2, visible="bernoulli").fit(raw)


def test_divergence_says_that_the_data_got_gaussian_units():
    with pytest.raises(FloatingPointError, match="0 to 2, so it got Gaussian units"):
        RBMTransformer(5, learning_rate=50, random_state=0).fit(2 * X)


def test_held_out_rows_beyond_a_scalers_range_are_taken(rbm):
    expected = expit(1.1 * X @ rbm.components_.T + rbm.intercept_hidden_)
    np.testing.assert_allclose(rbm.transform(1.1 * X), expected, atol=1e-6)
    np.testing.assert_array_equal(rbm.score_samples(1.1 * X), rbm.score_samples(X))
    assert np.isfinite(rbm.score_samples(X / 2)).all()


@pytest.mark.parametrize(
    "estimator",
    [
        *(RBMTransformer(**{name: -1}) for name in ("n_components", "learning_rate", "n_iter")),
        *(DBNClassifier(**{name: -1}) for name in ("batch_size", "visible", "hidden_layer_sizes")),
    ],
    ids=repr,
)
def test_a_bad_argument_is_named(estimator):
    name = repr(estimator).split("(")[1].split("=")[0]
    with pytest.raises(ValueError, match=f"`{name}` must be"):
        estimator.fit(X, X[:, 0])


def test_a_grid_for_scikit_learns_rbm_works_after_changing_the_import():
    pipeline = make_pipeline(kr.sklearn.BernoulliRBM(n_iter=1), LogisticRegression())
    split = [(np.arange(100), np.arange(100, 200))]
    search = GridSearchCV(pipeline, {"bernoullirbm__n_components": [5]}, cv=split)
    names = search.fit(X, X[:, 0]).best_estimator_[0].get_feature_names_out()
    assert names.tolist() == BernoulliRBM(5, n_iter=0).fit(X).get_feature_names_out().tolist()


def test_a_search_over_a_pipeline_finds_that_training_helps():
    pipeline = make_pipeline(
        MinMaxScaler(), RBMTransformer(5, random_state=0), LogisticRegression()
    )
    search = GridSearchCV(pipeline, {"rbmtransformer__n_iter": [0, 50]}, cv=2, error_score="raise")
    x, y = load_digits(n_class=3, return_X_y=True)
    search.fit(x, y)
    assert search.best_params_ == {"rbmtransformer__n_iter": 50}
    assert search.best_score_ > 0.85


@pytest.mark.parametrize(
    "labels", [pytest.param([7, 3, 10], marks=pytest.mark.core), ["b", "c", "a"]], ids=str
)
def test_the_classifier_gives_back_the_labels_that_it_was_given(labels):
    y = np.array(labels)[(X[:, 0] + X[:, 1]).astype(int)]
    table = pd.DataFrame(X).add_prefix("x")
    classifier = DBNClassifier(**SMALL | {"epochs": 150}, random_state=0).fit(table, y)
    assert classifier.classes_.tolist() == sorted(labels)
    np.testing.assert_array_equal(classifier.predict(table), y)
    likeliest = pickle.loads(pickle.dumps(classifier)).predict_proba(table).argmax(axis=1)
    np.testing.assert_array_equal(classifier.classes_[likeliest], y)


def test_a_search_tunes_the_regressor_on_sparse_rows_and_several_targets():
    y = np.c_[1e4 + 100 * X[:, 0], X[:, 1] * X[:, 2] - X[:, 3]]
    pipeline = make_pipeline(DBNRegressor(**SMALL, random_state=0))
    split = [(np.arange(100), np.arange(100, 200))]
    search = GridSearchCV(pipeline, {"dbnregressor__epochs": [0, 200]}, cv=split, refit=False)
    untrained, trained = search.fit(scipy.sparse.csr_array(X), y).cv_results_["mean_test_score"]
    assert untrained <= 0 < 0.7 < trained


def test_held_out_rows_keep_the_regressor_from_learning_noise():
    x, y = np.split(np.random.default_rng(0).normal(size=(60, 7)), [6], axis=1)
    options = SMALL | {"hidden_layer_sizes": 32, "epochs": 600, "random_state": 0}
    free, checked = (DBNRegressor(**options, validation_fraction=share) for share in (0, 0.3))
    assert free.fit(x, y).score(x, y) > 0.9
    assert checked.fit(x, y).score(x, y) < 0.3


def test_fine_tuning_that_diverges_is_an_error():
    with pytest.raises(FloatingPointError, match="Lower `learning_rate`"):
        DBNRegressor(**SMALL | {"learning_rate": 1e30}, random_state=0).fit(X, X[:, 0])


@pytest.mark.optimised
def test_the_defaults_beat_linear_models():
    digits, curve = load_digits(return_X_y=True), make_friedman1(1000, random_state=0)
    for (x, y), ours, linear in [
        ((digits[0] / 16, digits[1]), DBNClassifier, LogisticRegression(max_iter=1000)),
        (curve, DBNRegressor, LinearRegression()),
    ]:
        x, x_test, y, y_test = train_test_split(x, y, random_state=0)
        assert ours(random_state=0).fit(x, y).score(x_test, y_test) > linear.fit(x, y).score(
            x_test, y_test
        )

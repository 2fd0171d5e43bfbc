"""ClassRBM against a table of every state of rows, hidden units and labels."""

import keras
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.special import logsumexp

import keras_rbm as kr
from keras_rbm.data import labels
from tests.oracle import all_states, frequencies, state_numbers, total_variation
from tests.support import assert_same, patterns, whole_state

SHAPES = {
    "kernel": (4, 3),
    "visible_bias": (4,),
    "hidden_bias": (3,),
    "label_kernel": (3, 3),
    "label_bias": (3,),
}
X, Y = all_states(4)[[1, 6, 7, 12, 15]], np.array([0, 2, -1, 1, 2])


def parameters(seed=0):
    rng = np.random.default_rng(seed)
    return {name: rng.normal(size=shape) for name, shape in SHAPES.items()}


def log_joint(p):
    """log p(v, y), with a row for each visible state."""
    v, h = all_states(4), all_states(3)
    pairs = v @ p["kernel"] @ h.T + (v @ p["visible_bias"])[:, None] + h @ p["hidden_bias"]
    table = logsumexp(pairs[:, :, None] + h @ p["label_kernel"] + p["label_bias"], axis=1)
    return table - logsumexp(table)


def objective(p, x, y, weights, generative, discriminative):
    """A value that is missing in `x` or `y` is summed out."""
    agrees = ((all_states(4) == x[:, None]) | np.isnan(x[:, None])).all(axis=-1)
    table = np.log(agrees @ np.exp(log_joint(p)))
    rows, known = logsumexp(table, axis=1), y >= 0
    both = np.where(known, table[np.arange(len(y)), y], rows)
    given = np.average((both - rows)[known], weights=weights[known])
    return generative * np.average(both, weights=weights) + discriminative * given


def slope(function, p, name):
    steps = 1e-5 * np.eye(p[name].size).reshape(-1, *p[name].shape)
    ends = [[function(p | {name: p[name] + s * step}) for s in (1, -1)] for step in steps]
    return np.subtract(*np.transpose(ends)).reshape(p[name].shape) / 2e-5


def in_gauge(p):
    """The same model, with the label's weights adding up to 0 over the classes."""
    shift = p["label_kernel"].mean(axis=1)
    return p | {
        "label_kernel": p["label_kernel"] - shift[:, None],
        "hidden_bias": p["hidden_bias"] + shift,
        "label_bias": p["label_bias"] - p["label_bias"].mean(),
    }


def model_of(p, **options):
    return kr.ClassRBM.from_parameters(**p, **{"seed": 0, **options})


def classes_of(x):
    """The prototype that each of the `patterns` comes from."""
    prototypes = np.random.default_rng(99).random((3, x.shape[1])) < 0.4
    return abs(x[:, None] - prototypes).sum(axis=-1).argmin(axis=1)


def fitted(x, y, epochs=2, fit=None, **options):
    model = kr.ClassRBM(6, 3, **{"seed": 0, **options})
    model.compile()
    model.fit(x, y, epochs=epochs, verbose=0, **fit or {})
    return model


@pytest.mark.both
def test_class_probabilities_and_likelihoods_are_exact():
    model, table, x = model_of(parameters()), log_joint(parameters()), all_states(4)
    rows = logsumexp(table, axis=1)
    np.testing.assert_allclose(model.predict(x), np.exp(table - rows[:, None]), atol=1e-5)
    found = model.log_likelihood(x)
    np.testing.assert_allclose(found.per_row, rows, atol=1e-4)
    assert not found.is_bound
    for name, value in model.get_parameters().items():
        np.testing.assert_allclose(value, parameters()[name], atol=1e-6)


@pytest.mark.parametrize(
    ("options", "factors", "tolerance"),
    [
        pytest.param({"objective": "discriminative"}, (0, 1), 1e-5, marks=pytest.mark.core),
        ({"objective": "generative"}, (1, 0), 0.01),
        pytest.param({"generative_weight": 0.5}, (0.5, 1), 0.01, marks=pytest.mark.core),
        ({"objective": "generative", "allow_missing": True}, (1, 0), 0.015),
    ],
    ids=["discriminative", "generative", "hybrid", "missing"],
)
def test_a_step_follows_the_exact_gradient(options, factors, tolerance):
    p, x, weights, copies = in_gauge(parameters()), X.copy(), np.array([1, 2, 1, 0.5, 1]), 1
    if "allow_missing" in options:
        x[[0, 2, 3], [1, 0, 3]], copies = np.nan, 4000
    sampler = kr.samplers.PersistentCD(30, chains=40_000 if factors[0] else 1)
    model = model_of(p, sampler=sampler, centered=False, **options)
    model.compile(keras.optimizers.SGD(1.0))
    model.train_on_batch(*(np.repeat(each, copies, axis=0) for each in (x, Y, weights)))
    for name, after in model.get_parameters().items():
        expected = slope(lambda p: objective(p, x, Y, weights, *factors), p, name)
        if name == "label_kernel":  # Training keeps to the gauge.
            expected -= expected.mean(axis=1, keepdims=True)
        np.testing.assert_allclose(after - p[name], expected, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("sampler", ["auto", kr.samplers.ParallelTempering(3)], ids=["auto", "pt"])
def test_samples_have_the_law_of_their_class(sampler):
    model, table = model_of(parameters(), sampler=sampler), np.exp(log_joint(parameters()))
    laws = {None: table.sum(axis=1), **dict(enumerate(table.T / table.sum(axis=0)[:, None]))}
    assert total_variation(laws[0], laws[2]) > 0.1
    for label in (None, 0, 2):
        drawn = model.sample(20_000, label=label, steps=20)
        assert total_variation(frequencies(drawn), laws[label]) < 0.02


def test_held_values_and_a_label_both_count():
    model, table = model_of(parameters()), np.exp(log_joint(parameters()))
    law = table[:, 1] * (all_states(4)[:, 0] == 1)
    drawn = model.sample(clamp=np.tile([1, *[np.nan] * 3], (20_000, 1)), label=1, steps=20)
    assert total_variation(frequencies(drawn), law / law.sum()) < 0.02


def test_one_missing_value_is_nearly_summed_out_of_a_prediction():
    p = {name: value / 2 for name, value in parameters().items()}
    x, table = all_states(4)[::2].copy(), np.exp(log_joint(p)).reshape(8, 2, 3).sum(axis=1)
    x[:, -1] = np.nan
    found = model_of(p, allow_missing=True).predict(x)
    np.testing.assert_allclose(found, table / table.sum(axis=1, keepdims=True), atol=0.005)


def test_evaluate_scores_the_rows_that_have_a_label():
    model, table = model_of(parameters()), log_joint(parameters())[state_numbers(X)]
    model.compile()
    logs, known = model.evaluate(X, Y, batch_size=2, verbose=0, return_dict=True), Y >= 0
    given = (table - logsumexp(table, axis=1, keepdims=True))[known, Y[known]]
    assert logs["cross_entropy"] == pytest.approx(-given.mean(), abs=1e-5)
    assert logs["accuracy"] == pytest.approx(np.mean(table.argmax(axis=1)[known] == Y[known]))


@pytest.mark.core
@pytest.mark.health
def test_a_few_labels_and_many_other_rows_teach_it_the_classes():
    x, test = patterns(1000), patterns(300, seed=1)
    y = np.where(np.arange(1000) < 12, classes_of(x), -1)
    best = keras.callbacks.EarlyStopping("val_accuracy", patience=30, restore_best_weights=False)
    model = fitted(x, y, 30, {"validation_data": (test, classes_of(test)), "callbacks": [best]})
    assert best.best == max(model.history.history["val_accuracy"])
    assert np.mean(model.predict(test).argmax(axis=1) == classes_of(test)) > 0.97


@pytest.mark.health
def test_a_fit_that_learns_nothing_of_the_labels_says_so():
    x, noise = patterns(600), np.random.default_rng(0).integers(3, size=600)
    model = fitted(x, classes_of(x), 10)
    with pytest.warns(kr.FitWarning, match="the validation labels have a cross-entropy"):
        model.fit(x, classes_of(x), validation_data=(x, noise), verbose=0)
    with pytest.warns(kr.FitWarning, match="every validation row"):
        model.fit(x, classes_of(x), validation_data=(x, np.full(600, -1)), verbose=0)
    with pytest.warns(kr.FitWarning, match="No labels"):
        model.fit(x, np.full(600, -1), verbose=0)
    with pytest.warns(kr.FitWarning, match="the training labels have a cross-entropy"):
        model.fit(x, noise, verbose=0)


@pytest.mark.parametrize(
    "options",
    [
        {"visible": "gaussian", "hidden": "spike_slab", "sparsity_target": 0.1},
        {"visible": "categorical", "sampler": "cd", "kernel_mask": np.tri(12, 6)},
        {"weight_uncertainty": True, "objective": "generative", "sampler": "fpcd"},
    ],
    ids=["slabs", "categories", "uncertain"],
)
def test_it_takes_the_options_of_an_rbm_and_is_saved_whole(options, tmp_path):
    x = patterns(300)
    model = fitted(x, classes_of(x), 150, **options)
    assert np.mean(model.predict(x).argmax(axis=1) == classes_of(x)) > 0.95
    model.save(tmp_path / "model.keras")
    loaded = kr.load_model(tmp_path / "model.keras")
    assert loaded.get_config() == model.get_config()
    assert_same(whole_state(loaded), whole_state(model))
    np.testing.assert_allclose(model.to_classifier()(x), model.predict(x), atol=1e-5)


def test_diagnose_reads_the_hidden_units():
    p = parameters()
    p["kernel"][:, 1] = p["label_kernel"][1] = 0
    report = kr.diagnostics.diagnose(model_of(p), all_states(4), steps=20, seed=0)
    assert report.dead_units == [1]


@pytest.mark.core
def test_its_exports_give_the_class_probabilities(tmp_path, tf):
    model, x = model_of(parameters()), all_states(4).astype("float32")
    model.export(tmp_path / "served", verbose=False, endpoints="serve")
    served = tf.saved_model.load(tmp_path / "served")
    np.testing.assert_allclose(served.serve(x), model.predict(x), atol=1e-5)
    model.to_classifier(3).save(tmp_path / "stock.keras")
    stock = keras.saving.load_model(tmp_path / "stock.keras")
    np.testing.assert_allclose(stock(x), model.predict(x), atol=1e-5)


@pytest.mark.parametrize(
    "given",
    [
        Y.tolist(),
        Y[:, None],
        np.where(Y < 0, np.nan, Y),
        np.ma.masked_less(Y, 0) + 0,
        [0, 2, None, 1, 2],
        pd.Series([0, 2, None, 1, 2], dtype="Int64"),
        Y[:, None] == np.arange(3),
        scipy.sparse.csr_array(Y[:, None] == np.arange(3)),
    ],
)
def test_labels_are_read_as_users_hold_them(given):
    np.testing.assert_array_equal(labels.codes(given, 5, 3), Y)


def test_a_stream_of_labelled_batches_trains_as_the_arrays_do():
    x = patterns(200)
    batches = ((x[i : i + 100], np.eye(3)[classes_of(x[i : i + 100])]) for i in (0, 100))
    from_arrays = fitted(x, classes_of(x), 1, {"shuffle": False})
    np.testing.assert_allclose(fitted(batches, None, 1).predict(x), from_arrays.predict(x), 1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fitted(X, None), "received no labels"),
        (lambda: fitted(X, Y + 1), "from 0 to 2"),
        (lambda: fitted(X, Y - 1), "-1 for a row that has none"),
        (lambda: fitted(X, Y / 4), "an integer"),
        (lambda: fitted(X, Y[:4]), "each of 5 rows"),
        (lambda: fitted(X, list("abcab")), "LabelEncoder"),
        (lambda: kr.ClassRBM(4, 1), "`classes` must be"),
        (lambda: kr.ClassRBM(4, 3, dropout=0.5), "Leave `dropout` out"),
        (lambda: kr.ClassRBM(4, 3, objective="both"), "`objective` must be"),
        (lambda: kr.ClassRBM(4, 3, objective="generative", generative_weight=1), "Leave one out"),
        (lambda: model_of(parameters()).sample(label=3), "from 0 to 2"),
        (lambda: model_of(parameters()).to_classifier(5), "its own 3 classes"),
        (lambda: model_of(parameters()).log_likelihood(X, "raise"), "reverse_ais"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()

import itertools

import keras
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import keras_rbm as kr
from keras_rbm.data import streams
from tests.support import array, assert_same, compiled, patterns, tensor, trained, whole_state

X = patterns(25)
LABELS = np.arange(25)
IMAGES = X.reshape(25, 3, 4)


class Batches(keras.utils.PyDataset):
    def __len__(self):
        return 3

    def __getitem__(self, index):
        return IMAGES[10 * index : 10 * index + 10], LABELS[10 * index : 10 * index + 10]


def dataset(contents, batch_size=10):
    tf = pytest.importorskip("tensorflow", reason="needs TensorFlow")
    rows = tf.data.Dataset.from_tensor_slices(contents)
    return rows.batch(batch_size) if batch_size else rows


FORMS = {
    "images": lambda: IMAGES,
    "images with a channel": lambda: IMAGES[..., None],
    "bool": lambda: X.astype(bool),
    "uint8": lambda: X.astype("uint8"),
    "big-endian int64": lambda: X.astype(">i8"),
    "float64 in Fortran order": lambda: np.asfortranarray(X, "float64"),
    "sparse": lambda: scipy.sparse.coo_matrix(X),
    "sparse batches": lambda: (scipy.sparse.csr_array(X[i : i + 10]) for i in range(0, 25, 10)),
    "list": lambda: X.astype(int).tolist(),
    "list of images": lambda: list(IMAGES),
    "tensor": lambda: tensor(X),
    "frame": lambda: pd.DataFrame(X, index=LABELS[::-1]),
    "mixed frame": lambda: pd.DataFrame(X).astype({0: bool, 1: "Int64", 2: "boolean", 3: int}),
    "dictionary": lambda: {"image": IMAGES, "label": LABELS},
    "generator": lambda: (X[i : i + 10] for i in range(0, 25, 10)),
    "PyDataset": Batches,
    "dataset": lambda: dataset(X),
    "dataset of unknown length": lambda: dataset(X > 0).filter(lambda _: True),
    "labelled dataset": lambda: dataset((IMAGES.astype("float64"), LABELS)),
    "TFDS dictionaries": lambda: dataset(
        {"image": IMAGES[..., None].astype("uint8"), "label": LABELS, "id": LABELS.astype(str)}
    ),
}


@pytest.fixture(scope="module")
def reference():
    return trained(X, batch_size=10, shuffle=False, validation_data=X)


CORE_FORMS = ("images", "dataset", "generator", "PyDataset", "TFDS dictionaries")


@pytest.mark.parametrize(
    "form", [pytest.param(form, marks=[pytest.mark.core] * (form in CORE_FORMS)) for form in FORMS]
)
def test_data_as_users_hold_it_gives_the_same_model_and_answers(form, reference):
    rbm = trained(FORMS[form](), batch_size=10, shuffle=False)
    assert_same(whole_state(rbm), whole_state(reference))
    for method in (reference.predict, reference.free_energy, reference.pseudo_likelihood):
        np.testing.assert_allclose(method(FORMS[form]()), method(X), atol=1e-5)
    logs = reference.evaluate(FORMS[form](), verbose=0)
    assert logs == pytest.approx(reference.evaluate(X, verbose=0), abs=1e-5)


@pytest.mark.parametrize("form", ["mixed frame", "generator", "PyDataset", "TFDS dictionaries"])
def test_validation_data_takes_the_same_forms(form):
    options = {"batch_size": 10, "epochs": 2, "validation_steps": 2}
    history = trained(X, validation_data=FORMS[form](), **options).history.history
    expected = trained(X, validation_data=(X[:20], LABELS[:20]), **options).history.history
    assert history["val_reconstruction_error"] == pytest.approx(
        expected["val_reconstruction_error"]
    )


def test_results_are_shaped_like_the_data():
    rbm = trained(IMAGES[..., None])
    assert rbm.sample(5, steps=2).shape == (5, 3, 4, 1)
    for x in (X, IMAGES, IMAGES[..., None]):
        assert rbm.reconstruct(x).shape == rbm.sample(start=x, steps=1).shape == x.shape
        assert rbm.predict(x).shape == (25, 4)
    with pytest.raises(
        ValueError, match=r"rows of shape \(3, 4, 1\).*received rows of shape \(4, 3\)"
    ):
        rbm.predict(IMAGES.transpose(0, 2, 1))


@pytest.mark.parametrize("form", ["dataset", "generator", "array"])
@pytest.mark.core
def test_steps_per_epoch_is_kept_on_endless_data(form, monkeypatch):
    monkeypatch.setattr(streams.DatasetAdapter, "statistics_rows", 100)
    endless = {
        "dataset": lambda: dataset(X).repeat(),
        "generator": lambda: itertools.repeat(X),
        "array": lambda: X,
    }
    rbm = trained(endless[form](), steps_per_epoch=37, epochs=2)
    assert array(rbm.optimizer.iterations) == 74


def spoilt(value, row=3):
    x = X.copy()
    x[row, 5] = value
    return x


BAD = {
    "bytes": (lambda: X * 255, r"in \[0, 1\]; received values from 0 to 255\. Divide"),
    "spins": (lambda: 2 * X - 1, r"from -1 to 1\. Map them with \(x \+ 1\) / 2"),
    "infinity": (lambda: spoilt(np.inf), "infinity: received values from 0 to inf"),
    "NaN": (lambda: spoilt(np.nan), "NaN.*allow_missing"),
    "None": (lambda: [[None] * 12], "NaN"),
    "masked": (lambda: np.ma.masked_equal(X, 1), "NaN"),
    "NA": (lambda: pd.DataFrame(spoilt(np.nan)).astype("Int64"), "NaN"),
    "no rows": (lambda: X[:0], r"at least one row.*\(0, 12\)"),
    "empty list": (list, "at least one row"),
    "empty stream": (lambda: dataset(X).take(0), "at least one row"),
    "one row": (lambda: X[0], r"\(rows, features, ...\); received \(12,\)"),
    "strings": (lambda: X.astype(str), "real numbers; received ndarray with strings"),
    "path": (lambda: "data.csv", "received str with strings"),
    "text column": (lambda: pd.DataFrame(X).astype({0: str}), "received str values such as"),
    "complex": (lambda: X * 1j, "dtype complex"),
    "nothing": (lambda: None, "received NoneType"),
    "ragged": (lambda: [[0, 1], [1]], "same shape; received ragged"),
    "sparse counts": (lambda: scipy.sparse.csr_array(3 * X), "from 0 to 3"),
    "bytes in a stream": (lambda: dataset({"image": (IMAGES * 255).astype("uint8")}), "0 to 255"),
    "unbatched rows": (lambda: dataset(X, None), r"\.batch\("),
    "unbatched images": (lambda: dataset((IMAGES, LABELS), None), r"\.batch\("),
    "unclear keys": (lambda: dataset({"a": X, "b": X}), r"which of the features \['a', 'b'\]"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_input_is_refused_and_changes_nothing(case, reference):
    make, message = BAD[case]
    fresh, before = compiled(), whole_state(reference)
    methods = [reference.fit, reference.evaluate, reference.predict, reference.log_likelihood]
    for method in (fresh.fit, fresh.train_on_batch, *methods):
        with pytest.raises(ValueError, match=message):
            method(make())
    assert not fresh.built
    assert_same(whole_state(reference), before)


def test_a_sparse_matrix_is_never_densified_whole(monkeypatch):
    x = scipy.sparse.random_array((400, 20_000), density=1e-4, rng=0, format="csr")
    sizes, densify = [], scipy.sparse.csr_array.toarray
    monkeypatch.setattr(
        scipy.sparse.csr_array, "toarray", lambda rows: sizes.append(rows.shape[0]) or densify(rows)
    )
    assert trained(x, units=2).predict(x).shape == (400, 2)
    assert 100 <= max(sizes) < 200


def test_a_wrong_width_is_refused(reference):
    for call in (reference.fit, reference.predict, lambda x: compiled().fit(X, validation_data=x)):
        with pytest.raises(
            ValueError, match=r"rows of shape \(12,\).*received rows of shape \(7,\)"
        ):
            call(X[:, :7])


def test_unbatched_square_images_are_not_mistaken_for_batches():
    squares = dataset(patterns(8, 16).reshape(8, 4, 4), None)
    with pytest.raises(ValueError, match="look like single examples"):
        compiled().fit(squares)


def test_a_one_shot_generator_is_refused_a_second_epoch():
    with pytest.raises(ValueError, match="read only once"):
        compiled().fit(FORMS["generator"](), epochs=2)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.nan, "NaN.*allow_missing"),
        (-np.inf, "infinity"),
        (7, "0 to 7"),
    ],
)
def test_a_late_bad_batch_stops_training_at_the_last_good_weights(value, message, tmp_path):
    stopped, good = (compiled(optimizer=keras.optimizers.Adam()) for _ in range(2))
    for rbm in (stopped, good):
        rbm.fit(dataset(X, 5), verbose=0)
    checkpoint = keras.callbacks.ModelCheckpoint(tmp_path / "rbm.keras")
    with pytest.raises(ValueError, match=message):
        stopped.fit(dataset(spoilt(value, row=17), 5), verbose=0, callbacks=[checkpoint])
    good.fit(dataset(X[:15], 5), verbose=0)
    assert_same(whole_state(stopped), whole_state(good))
    assert not list(tmp_path.iterdir())

    for method in (stopped.evaluate, stopped.predict):
        with pytest.raises(ValueError, match=message):
            method(dataset(spoilt(value, row=17), 5))
    assert np.isfinite(stopped.fit(X, verbose=0).history["loss"][0])


def test_a_late_empty_batch_is_named():
    with pytest.raises(ValueError, match="at least one row"):
        trained(X).fit(dataset(X).map(lambda x: x[5:]), verbose=0)


def test_ragged_and_sparse_tensors_are_not_padded_in_silence(tf):
    ragged = tf.ragged.constant([[0, 1, 1], [1, 1]])
    with pytest.raises(ValueError, match="received ragged"):
        compiled().fit(ragged)
    for x in (ragged, tf.sparse.eye(2)):
        with pytest.raises(ValueError, match="dataset of dense tensors"):
            compiled().fit(tf.data.Dataset.from_tensors(x))


def test_a_generator_may_refill_one_buffer(reference):
    def refilled():
        buffer = np.empty((10, 12), "float32")
        for first in range(0, 25, 10):
            rows = buffer[: len(X[first : first + 10])]
            rows[:] = X[first : first + 10]
            yield rows

    assert_same(whole_state(trained(refilled())), whole_state(reference))
    assert reference.evaluate(refilled(), verbose=0) == pytest.approx(
        reference.evaluate(X, verbose=0), abs=1e-5
    )


class Announced(Batches):
    def __init__(self, **options):
        super().__init__(**options)
        self.events = []

    def on_epoch_begin(self):
        self.events.append("begin")

    def on_epoch_end(self):
        self.events.append("end")


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("options", [{"workers": 3}, {"workers": 2, "use_multiprocessing": True}])
def test_a_pydataset_is_shuffled_by_the_seed_whatever_its_workers(options):
    alone, parallel = Announced(), Announced(max_queue_size=2, **options)
    states = [whole_state(trained(data, epochs=3)) for data in (alone, parallel)]
    assert_same(*states)
    assert alone.events == parallel.events == ["begin", "end"] * 3
    assert not np.allclose(states[0][1], trained(alone, epochs=3, shuffle=False).get_weights()[1])


@pytest.mark.parametrize("form", ["dataset", "dataset of unknown length", "PyDataset"])
def test_short_epochs_carry_on_through_a_stream_and_then_start_it_again(form):
    rbm = compiled(optimizer="sgd")
    rbm.fit(FORMS[form](), steps_per_epoch=1, epochs=6, shuffle=False, verbose=0)
    whole = compiled(optimizer="sgd")
    whole.fit(X, batch_size=10, epochs=2, shuffle=False, verbose=0)
    assert_same(whole_state(rbm), whole_state(whole))
    with pytest.warns(UserWarning, match="ran out after 1 of the epoch's 2 steps"):
        rbm.fit(FORMS[form](), steps_per_epoch=2, epochs=3, verbose=0)
    assert array(rbm.optimizer.iterations) == 6 + 5


def test_a_generator_that_ends_early_ends_the_fit():
    with pytest.warns(UserWarning, match="ran out after 0"):
        rbm = trained(FORMS["generator"](), steps_per_epoch=3, epochs=5)
    assert rbm.history.epoch == [0]


def test_a_missing_category_beside_a_column_of_integers_is_missing():
    rbm = kr.RBM.from_parameters(np.zeros((2, 1)), [20, 0], [0])
    frame = pd.DataFrame({"a": pd.Categorical([0, np.nan]), "b": [1, 0]})
    np.testing.assert_allclose(rbm.impute(frame, steps=2), [[0, 1], [1, 0]], atol=1e-6)

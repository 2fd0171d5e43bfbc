"""The trained models in saved_models/, against the figures on their cards."""

import gzip
import re
from pathlib import Path

import keras
import numpy as np
import pytest

import keras_rbm  # noqa: F401

FOLDER = Path(__file__).parents[1] / "saved_models"


def loaded(name):
    return keras.saving.load_model(FOLDER / f"mnist_{name}.keras")


def on_card(name, row):
    """The first figure in a row of the card's table."""
    card = (FOLDER / f"mnist_{name}.md").read_text("utf-8").replace("−", "-")
    return float(re.search(rf"^\| {row} \| (-?[\d.]+)", card, re.MULTILINE)[1])


def test_the_folder_is_small_and_each_model_has_a_card():
    assert sum(path.stat().st_size for path in FOLDER.rglob("*.*")) <= 15_000_000
    models, cards = ({path.stem for path in FOLDER.glob(f"mnist_*.{e}")} for e in ("keras", "md"))
    assert models == cards != set()


@pytest.mark.parametrize(("name", "tolerance"), [("rbm", 1), ("dbm", 1.5)])
@pytest.mark.optimised
@pytest.mark.filterwarnings("ignore:A few of the annealing runs")
def test_a_model_has_the_likelihood_on_its_card(name, tolerance, data_folder):
    with np.load(data_folder / "oracles/mnist_binarized_salakhutdinov_murray.npz") as file:
        test = np.unpackbits(file["test"], axis=1)
    # A short run, hence the tolerance, and the warning on some processors.
    found = loaded(name).log_likelihood(test, steps=3000, runs=30, seed=0, verbose=0)
    assert found.value == pytest.approx(on_card(name, "These"), abs=tolerance)


def test_the_classifier_makes_the_errors_on_its_card(data_folder):
    def read(name, offset):
        packed = (data_folder / f"mnist/t10k-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), "uint8", offset=offset)

    images, labels = read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8)
    found = loaded("classifier").predict(images / 255, 1000, verbose=0).argmax(axis=1)
    assert np.sum(found != labels) == pytest.approx(on_card("classifier", "MNIST's .*?"), abs=1)


@pytest.mark.core
def test_the_classifier_exports_to_saved_model(tf, tmp_path):
    classifier, one = loaded("classifier"), np.zeros((1, 28, 28), "float32")
    one[0, 4:24, 13:16] = 1
    classifier.export(tmp_path / "served", verbose=False)
    exported = tf.saved_model.load(tmp_path / "served")  # It owns the variables.
    served = np.asarray(exported.serve(one))
    np.testing.assert_allclose(served, classifier.predict(one, verbose=0), atol=1e-5)
    assert served.argmax() == 1


@pytest.mark.core
def test_the_rbm_reconstructs_its_samples_far_better_than_their_pixels_shuffled():
    rbm = loaded("rbm")
    samples = rbm.sample(20, steps=200, seed=0)
    shuffled = np.random.default_rng(0).permuted(samples.reshape(20, -1), axis=1)
    own, other = (np.mean((rbm.reconstruct(x) - x) ** 2) for x in (samples, shuffled))
    assert 0.08 < samples.mean() < 0.2  # MNIST has 0.13.
    assert own < other / 3

"""ONNX and LiteRT, checked by running the exported files."""

import keras
import numpy as np
import pytest
from scipy.special import ndtr

import keras_rbm as kr
from keras_rbm.backend import special
from tests.conftest import ON_JAX
from tests.support import array, patterns

pytestmark = pytest.mark.core
converts = pytest.mark.skipif(ON_JAX, reason="the converters start from TensorFlow")
X = patterns(30).reshape(-1, 3, 4)
HOLES = np.where(np.arange(4) == 1, np.nan, X)
NOISY = {"kernel_initializer": "he_normal", "bias_initializer": "random_normal", "seed": 0}
FILES = {"onnx": "a.onnx", "litert": "a.tflite"}


def built(model):
    model.build(X.shape)
    return model


def run(path, x):
    """The file's outputs by name."""
    if path.suffix == ".onnx":
        session = pytest.importorskip("onnxruntime").InferenceSession(path)
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(None, {"x": x}), strict=True))
    interpreter = pytest.importorskip("ai_edge_litert.interpreter").Interpreter(str(path))
    return interpreter.get_signature_runner()(x=x)


def mixed():
    kinds = [kr.units.Categorical(3), kr.units.Gaussian(), kr.units.Bernoulli()] * 4
    return kr.RBM(3, visible=kr.units.Mixed(kinds), allow_missing=True, missing_steps=2, **NOISY)


MODELS = [
    pytest.param(lambda: kr.RBM(5, **NOISY), X, id="rbm"),
    pytest.param(
        lambda: kr.DBN([4, 3], hidden=["truncated_gaussian", kr.units.SpikeSlab(2)], **NOISY),
        X,
        id="dbn",
    ),
    pytest.param(
        lambda: kr.DBM([4, 3], visible="gaussian", mean_field_steps=3, **NOISY), X, id="dbm"
    ),
    pytest.param(mixed, HOLES, id="mixed"),
]


@converts
@pytest.mark.parametrize("format", FILES)
@pytest.mark.parametrize(("make", "x"), MODELS)
def test_features_and_classifiers_give_the_same_results_in_any_batch(make, x, format, tmp_path):
    model, path = built(make()), tmp_path / FILES[format]
    model.export(path, format, verbose=False)
    for rows in (x[:1], x):
        np.testing.assert_allclose(run(path, rows)["features"], model.predict(rows), atol=1e-5)
    classifier = model.to_classifier(3, dropout=0.2)
    expected = array(classifier(x))
    classifier.export(str(path), format, verbose=False)
    (found,) = run(path, x).values()
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("format", FILES)
@pytest.mark.parametrize("endpoints", ["sample", ["serve", "impute"]], ids=str)
def test_a_sampler_is_refused_and_nothing_is_written(format, endpoints, tmp_path):
    with pytest.raises(ValueError, match=r"features alone.*tf_saved_model"):
        built(kr.RBM(2)).export(tmp_path / FILES[format], format, endpoints=endpoints)
    assert not list(tmp_path.iterdir())


@converts
def test_a_litert_file_that_would_not_run_or_open_is_refused(tmp_path):
    with pytest.raises(ValueError, match="LiteRT computes in float32"):
        built(kr.RBM(2, dtype="float64")).export(tmp_path / "a.tflite", "litert")
    with pytest.raises(ValueError, match=r"end in `\.tflite`"):
        built(kr.RBM(2)).export(tmp_path / "a.bin", "litert")


@pytest.mark.both
@pytest.mark.skipif(not ON_JAX, reason="TensorFlow converts")
def test_on_jax_the_error_says_how_to_convert(tmp_path):
    with pytest.raises(ValueError, match="KERAS_BACKEND=tensorflow"):
        built(kr.RBM(2)).export(tmp_path / "a.onnx", "onnx")


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float32", 1e-5)] + [("float64", 1e-12)] * (not ON_JAX)
)
def test_the_normal_distribution_function_of_an_export_is_scipys(dtype, tolerance):
    x, grid = keras.Input((1,), dtype=dtype), np.linspace(-12, 12, 481, dtype=dtype)[:, None]
    found = keras.Model(x, special.normal_cdf(x))(grid)
    np.testing.assert_allclose(array(found), ndtr(grid), rtol=tolerance, atol=1e-18)

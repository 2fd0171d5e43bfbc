"""The package as a whole: its public names and its imports."""

import ast
from pathlib import Path

import keras
import pytest

import keras_rbm as kr
from tests.support import run_python

ROOT = Path(__file__).parents[1]
RELEASED = {
    kr: "RBM DBN DBM Estimate WeightUncertainty callbacks datasets diagnostics fine_tuning layers "
    "load_model optimizers presets samplers units",
    kr.callbacks: "LogLikelihood TensorBoardImages",
    kr.datasets: "load",
    kr.diagnostics: "Comparison Report compare diagnose",
    kr.fine_tuning: "conjugate_gradient",
    kr.layers: "RBMLayer DBMLayer",
    kr.optimizers: "DecayingRMSprop ImprovedCD RotatedRMSprop",
    kr.plots: "filters samples reconstructions weight_uncertainty learning_curves",
    kr.sklearn: "RBMTransformer DBNClassifier DBNRegressor",
    kr.presets: "wrbm wdbn wdbm wssdbm grbm pc_grbm rpc_grbm spc_grbm",
    kr.samplers: "ContrastiveDivergence PersistentCD FastPersistentCD ParallelTempering "
    "TrajectoryTempering",
    kr.units: "Bernoulli Gaussian TruncatedGaussian SpikeSlab Spin Categorical Mixed",
}


@pytest.mark.parametrize("module", RELEASED, ids=lambda module: module.__name__)
def test_the_public_names_are_the_released_ones(module):
    assert set(module.__all__) == set(RELEASED[module].split()) <= set(vars(module))


def test_nothing_is_imported_from_the_inside_of_keras():
    imported = [
        getattr(node, "module", None) or node.names[0].name
        for path in (ROOT / "keras_rbm").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    assert "keras" in imported
    assert not [name for name in imported if name.startswith("keras.src")]


def test_on_jax_it_trains_with_no_tensorflow_and_no_optional_package(tmp_path):
    out = run_python(
        """
        import keras, numpy as np
        import keras_rbm as kr

        x = np.repeat([[0] * 6, [1] * 6], 100, axis=0)
        rbm = kr.RBM(3, seed=0)
        rbm.compile()
        rbm.fit(x, epochs=100, batch_size=20, validation_split=0.1, verbose=0)
        rbm.save(sys.argv[1])
        print(keras.saving.load_model(sys.argv[1]).log_likelihood(x).value)
        """,
        tmp_path / "rbm.keras",
        without=[
            *("tensorflow", "tensorflow_datasets", "tensorflow_probability"),
            *("matplotlib", "pandas", "sklearn"),
        ],
        KERAS_BACKEND="jax",
    )
    assert float(out) > -2.5  # Independent bits would score −4.2.
    assert keras.saving.load_model(tmp_path / "rbm.keras").log_partition().method == "exact"

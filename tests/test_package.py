"""The package as a whole: its public names and its imports."""

import ast
import graphlib
import re
from pathlib import Path

import keras
import pytest

import keras_rbm as kr
from tests.support import run_python

ROOT = Path(__file__).parents[1]
RELEASED = {
    kr: "RBM DBN DBM ClassRBM Estimate FitWarning Machine WeightUncertainty callbacks couplings "
    "datasets diagnostics fine_tuning layers load_model optimizers presets random samplers "
    "testing tune units",
    kr.callbacks: "LogLikelihood TensorBoardImages",
    kr.couplings: "Coupling Dense",
    kr.datasets: "load",
    kr.random: "key fold uniform normal bernoulli",
    kr.testing: "check_units",
    kr.diagnostics: "Comparison Report compare diagnose",
    kr.fine_tuning: "UncertainClassifier conjugate_gradient fine_tune",
    kr.layers: "RBMLayer DBMLayer",
    kr.optimizers: "DecayingRMSprop ImprovedCD RotatedRMSprop",
    kr.plots: "filters samples reconstructions weight_uncertainty learning_curves",
    kr.sklearn: "RBMTransformer BernoulliRBM DBNClassifier DBNRegressor RBMImputer",
    kr.tables: "read",
    kr.presets: "wrbm wdbn wdbm wssdbm grbm pc_grbm rpc_grbm spc_grbm",
    kr.samplers: "ContrastiveDivergence PersistentCD FastPersistentCD ParallelTempering "
    "TrajectoryTempering Sampler",
    kr.units: "Bernoulli Gaussian TruncatedGaussian SpikeSlab Spin Categorical Mixed Table Units",
}


@pytest.mark.parametrize("module", RELEASED, ids=lambda module: module.__name__)
def test_the_public_names_are_the_released_ones(module):
    assert set(module.__all__) == set(RELEASED[module].split()) <= set(vars(module))


@pytest.mark.parametrize("module", RELEASED, ids=lambda module: module.__name__)
def test_the_reference_has_every_public_name(module):
    listed = re.findall(r"^::: (\S+)", (ROOT / "docs/reference/api.md").read_text("utf-8"), re.M)
    names = [name for name in module.__all__ if getattr(module, name) not in RELEASED]
    assert {f"{module.__name__}.{name}" for name in names} <= set(listed)


def test_the_top_of_the_package_has_few_files_and_its_classes_few_ancestors():
    assert len([path for path in (ROOT / "keras_rbm").iterdir() if path.is_file()]) <= 8
    found, waiting = [], [keras.Layer]
    while waiting:
        found.append(kind := waiting.pop())
        waiting += kind.__subclasses__()
    depths = {
        kind: sum(each.__module__.startswith("keras_rbm.") for each in kind.__mro__)
        for kind in found
        if kind.__module__.startswith("keras_rbm.")
    }
    assert {kr.RBM, kr.DBN, kr.DBM, kr.layers.RBMLayer} < set(depths)
    assert max(depths.values()) <= 3


def imports():
    """The dotted names that each file imports, inside its functions too."""
    found = {}
    for path in (ROOT / "keras_rbm").rglob("*.py"):
        found[".".join(path.relative_to(ROOT).with_suffix("").parts)] = [
            f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
            for node in ast.walk(ast.parse(path.read_text("utf-8")))
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
        ]
    return found


def test_nothing_is_imported_from_the_inside_of_keras():
    imported = [name for names in imports().values() for name in names]
    assert "keras" in imported
    assert not [name for name in imported if name.startswith("keras.src")]


def test_imports_point_one_way_as_the_architecture_page_orders_them():
    cells = re.findall(
        r"^\| (`.*?) \|", (ROOT / "docs/reference/architecture.md").read_text("utf-8"), re.M
    )
    order = [*re.findall(r"`(\w+)/?`", "".join(cells)), "__init__"]
    files = imports()
    assert {file.split(".")[1] for file in files} == set(order)
    edges = [(file, name) for file in files for name in files[file] if "keras_rbm." in name]
    assert len(edges) > 100

    def place(name):
        return order.index(name.split(".")[1])

    assert [(file, name) for file, name in edges if place(name) > place(file)] == []
    graph = graphlib.TopologicalSorter()
    for file, name in edges:
        graph.add(file, name, name.rpartition(".")[0])  # It names a file, or something in one.
    graph.prepare()  # Raises on a cycle.


@pytest.mark.both
def test_the_import_is_silent_and_loads_no_further_library():
    out = run_python(
        """
        import contextlib, warnings
        import keras

        before = {name.partition(".")[0] for name in sys.modules}
        with contextlib.redirect_stderr(sys.stdout), warnings.catch_warnings(action="error"):
            import keras_rbm
        added = {name.partition(".")[0] for name in sys.modules} - before
        print(*added - sys.stdlib_module_names)
        """
    )
    assert out.split() == ["keras_rbm"]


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

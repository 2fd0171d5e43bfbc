"""What the package does for a GPU's sake, as far as a CPU can show it."""

import json
import re
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import ops

import keras_rbm as kr
from benchmarks.device import records
from keras_rbm import backend
from keras_rbm.backend import control_flow, steps
from keras_rbm.couplings.dense import Dense
from tests.oracle import Oracle
from tests.support import compiled, patterns, rbm_of, run_python

ROOT = Path(__file__).parents[1]
X = patterns(40, 6)
HOLES = np.where(np.arange(40)[:, None] % 7 > np.arange(6), X, np.nan)
on_jax = pytest.mark.skipif(not backend.IS_JAX, reason="reads JAX's programs")


@pytest.fixture
def pretend(monkeypatch):
    return lambda answer: monkeypatch.setattr(control_flow, "on_accelerator", lambda: answer)


def deep():
    dbm = kr.DBM([3, 2], allow_missing=True, missing_steps=2, sampler="pcd", seed=0)
    dbm.compile()
    return dbm


@pytest.mark.both
def test_a_loop_in_blocks_makes_each_turn_once_and_in_order(pretend):
    pretend(True)
    run = backend.jit(
        lambda count: control_flow.repeat(
            count,
            lambda index, last: (last[0] + 1, last[1] + ops.abs(index - last[0])),
            (0 * count, 0 * count),
        )
    )
    for count in (0, 3, 25, 57):
        assert list(map(int, run(ops.convert_to_tensor(count)))) == [count, 0]


@pytest.mark.both
def test_training_without_branches_gives_the_same_model(pretend):
    x, found = np.r_[np.tile(X, (5, 1)), HOLES], []
    for answer in (False, True):
        pretend(answer)
        (dbm := deep()).fit(x, batch_size=6, shuffle=False, verbose=0)
        found.append(keras.tree.flatten(dbm.get_parameters()))
    for a, b in zip(*found, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-5)


@on_jax
@pytest.mark.parametrize(
    "make",
    [
        deep,
        *(lambda name=name: compiled(sampler=name) for name in ("cd", "fpcd", "pt", "trajectory")),
        lambda: compiled(visible="truncated_gaussian", weight_uncertainty=True),
        lambda: compiled(visible="gaussian", hidden="spike_slab"),
    ],
)
def test_a_step_never_waits_for_the_host(make, pretend):
    import jax

    def waits(answer):
        pretend(answer)
        (model := make()).build(X.shape)
        model.optimizer.build(model.trainable_variables)
        state = steps.values(model._trainer.groups(training=True))
        program = jax.make_jaxpr(model.train_step)(state, (X, None, np.ones(40, "float32")))
        return set(re.findall(r"= (while|cond)\[", str(program)))

    assert not waits(True)
    if make is deep:
        assert waits(False) == {"while", "cond"}


def is_full_precision():
    if backend.IS_JAX:
        import jax

        return jax.config.jax_default_matmul_precision == "highest"
    import tensorflow as tf

    return not tf.config.experimental.tensor_float_32_execution_enabled()


@pytest.mark.both
def test_scores_and_samples_have_full_precision_and_training_need_not(monkeypatch):
    seen, up = set(), Dense.up
    monkeypatch.setattr(Dense, "up", lambda *given: seen.add(is_full_precision()) or up(*given))
    uses = [
        lambda rbm: rbm.predict(X),
        lambda rbm: rbm.reconstruct(X),
        lambda rbm: rbm.free_energy(X),
        lambda rbm: rbm.pseudo_likelihood(X),
        lambda rbm: rbm.log_likelihood(X),
        lambda rbm: rbm.log_partition("ais", steps=2),
        lambda rbm: rbm.sample(steps=2),
        lambda rbm: rbm.impute(HOLES, steps=2),
    ]
    for size, use in enumerate(uses, 41):  # A new size is traced anew.
        seen.clear()
        use(kr.RBM.from_parameters(np.zeros((6, size)), np.zeros(6), np.zeros(size)))
        assert seen == {True}, size
    seen.clear()
    compiled(41).train_on_batch(X)
    assert False in seen


@on_jax
def test_an_export_from_jax_runs_on_a_cpu_and_on_cuda(tmp_path, tf):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    rbm_of(Oracle.random((6, 3))).export(tmp_path, verbose=False)
    (graph,) = SavedModel.FromString((tmp_path / "saved_model.pb").read_bytes()).meta_graphs
    nodes = (node for each in graph.graph_def.library.function for node in each.node_def)
    platforms = {tuple(n.attr["platforms"].list.s) for n in nodes if n.op == "XlaCallModule"}
    assert platforms == {(b"CPU", b"CUDA")}


def test_the_device_check_needs_no_tensorflow_and_writes_its_record(tmp_path):
    run_python(
        "import runpy; runpy.run_module('benchmarks.device', run_name='__main__')",
        *("--records", tmp_path, "--only", "precision", "uncertainty"),
        without=[
            *("tensorflow", "tensorflow_datasets", "tf_keras", "pytest"),
            *("matplotlib", "pandas", "sklearn", "PIL"),
        ],
        KERAS_BACKEND="jax",
        PYTHONPATH=str(ROOT),
    )
    (record,) = (json.loads(path.read_text("utf-8")) for path in tmp_path.iterdir())
    assert set(record["checks"]) == {"Full precision", "Weight uncertainty"}
    assert record["ms"]["Weight uncertainty"] > 0
    assert "Cut short" in records.table(tmp_path)
    record["checks"]["Full precision"]["log Z"][0] = float("nan")
    assert records.failures(record) == ["Full precision: log Z"]


def test_the_page_shows_the_devices_records():
    page = (ROOT / "docs/results/devices.md").read_text("utf-8")
    assert records.with_table(page, records.table(ROOT / "docs/records/devices")) == page

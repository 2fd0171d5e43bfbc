"""Data-parallel training. Devices are fixed when a process starts, so each engine gets its own."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import numpy as np
import pytest

from benchmarks.speed import ports
from tests.support import compiled, patterns, run_command, trained

ROOT = Path(__file__).parents[1]
ENGINES = ["jax", "mirrored", "workers"]


def run_on(engine, arguments):
    """The first process's output. `arguments` takes a process's index and all the addresses."""
    count = 2 if engine == "workers" else 1
    hosts = ports.free_hosts(count)
    settings = {
        "KERAS_BACKEND": "jax" if engine == "jax" else "tensorflow",
        "PYTHONPATH": str(ROOT),
        "CUDA_VISIBLE_DEVICES": "",
    }
    with ThreadPoolExecutor() as pool:
        runs = pool.map(lambda i: run_command(*arguments(i, hosts), **settings), range(count))
        return list(runs)[0]  # noqa: RUF015


def check(engine, folder, names):
    module = ("-m", "tests.replicated", folder, names, engine)
    return run_on(engine, lambda index, hosts: (*module, index, *hosts))


@pytest.mark.parametrize("engine", ENGINES)
def test_two_replicas_train_as_one_device_does(engine, tmp_path):
    if engine != "jax":
        pytest.importorskip("tensorflow")
    logs = json.loads(check(engine, tmp_path, "misuse,gradient,training,fault"))
    x, model = patterns(201), keras.saving.load_model(tmp_path / "rbm.keras")
    single = trained(x, 8, epochs=60, batch_size=25)
    assert model.jit_compile
    assert model.log_likelihood(x).value == pytest.approx(single.log_likelihood(x).value, abs=0.2)
    assert logs["reconstruction_error"] == pytest.approx(
        single.history.history["reconstruction_error"][-1], rel=0.15
    )
    for name, value in model.evaluate(x[:33], verbose=0, return_dict=True).items():
        # The loss depends on the chains.
        assert logs[f"val_{name}"] == pytest.approx(value, abs=1 if name == "loss" else 1e-4)


@pytest.mark.core
@pytest.mark.skipif(keras.config.backend() == "jax", reason="strategies are TensorFlow's")
def test_a_strategy_with_one_replica_gives_the_model_that_none_does(tf):
    with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
        rbm = compiled()
    rbm.fit(patterns(150), verbose=0)
    for name, value in trained(patterns(150)).get_parameters().items():
        np.testing.assert_allclose(rbm.get_parameters()[name], value, atol=1e-4)


@pytest.mark.parametrize("engine", ENGINES)
def test_every_family_keeps_its_replicas_alike(engine, tmp_path):
    check(engine, tmp_path, "families")


@pytest.mark.parametrize("engine", ENGINES)
def test_the_example_trains_on_each_engine(engine, tmp_path):
    script = (ROOT / "examples" / "distributed.py", engine, "--output", tmp_path)
    out = run_on(engine, lambda index, hosts: (*script, "--index", index, "--hosts", *hosts))
    assert -23 < float(re.search(r"likelihood: (\S+)", out)[1]) < -15
    assert keras.saving.load_model(tmp_path / "distributed.keras").built

import gc
import os
import sys
import tempfile
from pathlib import Path

import pytest

ON_JAX = os.environ.get("KERAS_BACKEND") == "jax"
# Most models here are tiny, so compiling takes longer than running. Each flag about halves it.
# The first is an "extra option", which an XLA that no longer has it ignores.
QUICK_EMITTERS = "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=true"
os.environ.setdefault("XLA_FLAGS", f"{QUICK_EMITTERS} --xla_backend_optimization_level=0")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("MPLBACKEND", "agg")


def pytest_configure(config):
    """Gives each worker one core, and lets JAX reuse the programs that tests have in common."""
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    if worker and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[int(worker.removeprefix("gw")) % len(cores)]])
    cache = tempfile.TemporaryDirectory()
    config.add_cleanup(cache.cleanup)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = cache.name
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    if ON_JAX:
        os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
        import jax

        # XLA reads its flags once, whereas JAX's own switch can change from test to test.
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("XLA_FLAGS", QUICK_EMITTERS)
            jax.jit(abs)(1.0)


def pytest_itemcollected(item):
    if item.get_closest_marker("both"):
        item.add_marker("core")


@pytest.fixture(autouse=True)
def _optimise_where_marked(request):
    if not (ON_JAX and request.node.get_closest_marker("optimised")):
        yield
        return
    import jax

    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture(autouse=True)
def _keep_collections_short():
    """Otherwise each collection would walk through all the libraries and the cached graphs."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="module")
def _free_programs():
    yield
    if ON_JAX:
        import jax

        jax.clear_caches()
    gc.unfreeze()
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def data_folder():
    if not os.environ.get("KERAS_RBM_DATA"):
        pytest.skip("needs real data: set KERAS_RBM_DATA (see docs/guides/datasets.md)")
    return Path(os.environ["KERAS_RBM_DATA"])


@pytest.fixture(scope="session")
def tf():
    return pytest.importorskip("tensorflow", reason="needs TensorFlow")


@pytest.fixture
def idle_profiler(monkeypatch):
    """For TensorBoard callbacks that profile. The real profiler copies every compiled program."""
    import keras

    if ON_JAX and sys.version_info < (3, 12):
        pytest.skip("Keras profiles JAX from Python 3.12 on")
    for name in ("_start_profiler", "_stop_profiler"):
        monkeypatch.setattr(keras.callbacks.TensorBoard, name, lambda *given, **named: None)


@pytest.fixture(autouse=True, scope="session")
def health_check():
    """Most tests fit for a few steps, and would spend their time compiling the check of that."""
    from keras_rbm.training.fit import Fit

    check, Fit._check_health = Fit._check_health, lambda self: None
    yield check
    Fit._check_health = check


@pytest.fixture(autouse=True)
def _check_health_where_marked(request, monkeypatch, health_check):
    if request.node.get_closest_marker("health"):
        monkeypatch.setattr("keras_rbm.training.fit.Fit._check_health", health_check)

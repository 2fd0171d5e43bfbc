import gc
import os
import tempfile
from pathlib import Path

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("MPLBACKEND", "agg")
ON_JAX = os.environ.get("KERAS_BACKEND") == "jax"
# Most models here are tiny, so compiling takes longer than running. This halves it. TensorFlow's
# XLA reads its flags once, so there only `support.run_script` gives a test the usual level.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")


def xla_settings():
    """The environment in which a new process compiles as this one does."""
    if not ON_JAX:
        return {}
    import jax

    # This flag saves a third of the compiling. An XLA that does not know it aborts.
    flags = "--xla_cpu_use_fusion_emitters=false" * (jax.__version_info__ < (0, 11))
    return {"XLA_FLAGS": flags, "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}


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
        import jax

        # JAX reads the flags once, so they need not stay where TensorFlow would find them.
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("XLA_FLAGS", xla_settings()["XLA_FLAGS"])
            jax.jit(abs)(1.0)
        jax.config.update("jax_disable_most_optimizations", True)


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
def _freeze_garbage():
    """Compiled graphs stay cached, and each later collection would walk through all of them."""
    yield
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

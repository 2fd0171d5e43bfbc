"""keras_rbm, through `fit`, `sample` and `log_partition`."""

import os

import keras
import numpy as np

import keras_rbm as kr
from benchmarks.speed.worker import Job


def about() -> dict[str, str]:
    engine = __import__(keras.config.backend())
    if keras.config.backend() == "jax":
        device = engine.devices()[0].device_kind
    else:
        gpus = engine.config.list_physical_devices("GPU")
        device = (
            engine.config.experimental.get_device_details(gpus[0])["device_name"] if gpus else "cpu"
        )
    return {"version": f"{engine.__version__}, Keras {keras.__version__}", "device": device}


def _job(
    model: keras.Model, x: np.ndarray, batch: int, steps: int | None = None, checked: bool = False
) -> Job:
    """The health check runs once for each fit, so it is no part of the time of a step."""
    model.layer.store.checks_health = checked

    def run() -> int:
        model.fit(x, batch_size=batch, steps_per_epoch=steps, verbose=0)
        return steps or len(x) // batch

    return Job(run, model.get_parameters)


def step(x: np.ndarray, hidden: int, batch: int, rate: float = 0.05, **options: object) -> Job:
    """Plain PCD-1 with SGD, and as many chains as rows in a batch."""
    sampler = kr.samplers.PersistentCD(chains=batch)
    rbm = kr.RBM(hidden, seed=0, sampler=sampler, centered=False, **options)
    rbm.compile(keras.optimizers.SGD(rate))
    return _job(rbm, x, batch)


def default(
    x: np.ndarray,
    hidden: int | list[int],
    batch: int,
    steps: int | None = None,
    checked: bool = False,
    **options: object,
) -> Job:
    if chains := options.pop("chains", None):
        options["sampler"] = kr.samplers.PersistentCD(chains=chains)
    model = (kr.RBM if isinstance(hidden, int) else kr.DBM)(hidden, seed=0, **options)
    model.compile()
    return _job(model, x, batch, steps, checked)


def potts(x: np.ndarray, hidden: int, batch: int) -> Job:
    return default(x, hidden, batch, visible="categorical")


def _random_model(x: np.ndarray, hidden: int) -> kr.RBM:
    kernel = np.random.default_rng(0).normal(0, 0.05, (x.shape[1], hidden))
    rbm = kr.RBM.from_parameters(kernel, np.zeros(x.shape[1]), np.zeros(hidden), seed=0)
    rbm.layer.adapt(x)  # As in a trained model, AIS then needs no pilot run.
    return rbm


def gibbs(x: np.ndarray, hidden: int, steps: int) -> Job:
    rbm = _random_model(x, hidden)
    return Job(lambda: (rbm.sample(start=x, steps=steps), steps)[1])


def ais(x: np.ndarray, hidden: int, steps: int) -> Job:
    rbm = _random_model(x, hidden)
    return Job(lambda: (rbm.log_partition("ais", steps=steps, runs=len(x), verbose=0), steps)[1])


class _Stream(keras.utils.PyDataset):
    def __init__(self, x: np.ndarray, batch: int, steps: int) -> None:
        super().__init__()
        self._x, self._batch, self._steps = x, batch, steps

    def __len__(self) -> int:
        return self._steps

    def __getitem__(self, index: int) -> np.ndarray:
        return self._x[np.random.default_rng(index).integers(len(self._x), size=self._batch)]


def stream(x: np.ndarray, hidden: int, batch: int, steps: int) -> Job:
    rbm = kr.RBM(hidden, seed=0)
    rbm.compile()
    rbm.layer.store.checks_health = False
    return Job(lambda: (rbm.fit(_Stream(x, batch, steps), verbose=0), steps)[1])


def distributed(x: np.ndarray, hidden: int, batch: int) -> Job:
    """On two replicas: two workers if TF_CONFIG says so, else two halves of the CPU."""
    if keras.config.backend() == "jax":
        import jax

        jax.config.update("jax_num_cpu_devices", 2)
        devices = keras.distribution.list_devices("cpu")
        keras.distribution.set_distribution(keras.distribution.DataParallel(devices=devices))
        return default(x, hidden, batch)
    import tensorflow as tf

    if "TF_CONFIG" in os.environ:
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
    else:
        halves = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0], halves
        )
        strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    with strategy.scope():
        return default(x, hidden, batch)

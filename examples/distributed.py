"""Trains an RBM on several devices. Without two GPUs, it divides the CPU in two.

python examples/distributed.py mirrored
KERAS_BACKEND=jax python examples/distributed.py jax

For several machines, start this on each, with its own --index:

python examples/distributed.py workers --hosts 127.0.0.1:20000 127.0.0.1:20001 --index 0
"""

import argparse
import json
import os
from pathlib import Path
from typing import Any

import keras
from sklearn.datasets import load_digits

import keras_rbm as kr


def mirrored() -> Any:
    import tensorflow as tf

    if len(tf.config.list_physical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def workers(hosts: list[str], index: int) -> Any:
    import tensorflow as tf

    task = {"type": "worker", "index": index}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": hosts}, "task": task})
    return tf.distribute.MultiWorkerMirroredStrategy()


def data_parallel() -> Any:
    import jax

    jax.config.update("jax_num_cpu_devices", 2)
    devices = keras.distribution.list_devices("cpu" if jax.device_count() < 2 else None)
    return keras.distribution.DataParallel(devices=devices)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("engine", choices=["mirrored", "workers", "jax"])
    parser.add_argument("--hosts", nargs="+", help="host:port of every worker")
    parser.add_argument("--index", type=int, default=0, help="this worker's place in --hosts")
    parser.add_argument("--output", type=Path, default=Path("output"), help="default: output")
    options = parser.parse_args()
    if (needed := "jax" if options.engine == "jax" else "tensorflow") != keras.config.backend():
        parser.error(f"{options.engine} needs KERAS_BACKEND={needed}")
    if options.engine == "workers" and options.index not in range(len(options.hosts or ())):
        parser.error("workers needs --hosts, and an --index among them")
    engines = {
        "mirrored": mirrored,
        "workers": lambda: workers(options.hosts, options.index),
        "jax": data_parallel,
    }

    x = load_digits().data >= 8
    with engines[options.engine]().scope():
        rbm = kr.RBM(16, seed=0)
        rbm.compile()
    rbm.fit(x[:1500], epochs=50, verbose=0)  # Every worker passes the same rows.

    if options.index == 0:
        print(f"Held-out log-likelihood: {rbm.log_likelihood(x[1500:], verbose=0).value:.2f}")
        options.output.mkdir(parents=True, exist_ok=True)
        rbm.save(options.output / "distributed.keras")


if __name__ == "__main__":
    main()

"""The products of `floor` as one XLA loop, on JAX's default device."""

import functools

import jax
import numpy as np

from benchmarks.speed.libraries import floor
from benchmarks.speed.worker import Job


def about() -> dict[str, str]:
    return {"version": jax.__version__, "device": jax.devices()[0].device_kind}


@functools.partial(jax.jit, compiler_options={"xla_cpu_prefer_vector_width": 512})  # As ours has.
def _loop(kernel: jax.Array, batches: jax.Array, chains: jax.Array) -> tuple[jax.Array, ...]:
    def body(last: tuple[jax.Array, ...], rows: jax.Array) -> tuple[tuple[jax.Array, ...], None]:
        return floor.products(kernel, rows, last[0]), None

    return jax.lax.scan(body, (chains, kernel, kernel), batches)[0]


def step(x: np.ndarray, hidden: int, batch: int) -> Job:
    operands = jax.device_put(floor.operands(x, hidden, batch))
    return Job(lambda: (jax.block_until_ready(_loop(*operands)), len(x) // batch)[1])

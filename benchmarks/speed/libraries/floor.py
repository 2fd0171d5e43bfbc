"""The five matrix products of a PCD-1 step, and nothing else."""

import numpy as np

from benchmarks.speed.worker import Job


def about() -> dict[str, str]:
    return {"version": np.__version__, "device": "cpu"}


def products(kernel: np.ndarray, rows: np.ndarray, hidden: np.ndarray) -> tuple[np.ndarray, ...]:
    visible = hidden @ kernel.T
    hidden = visible @ kernel
    return hidden, rows.T @ (rows @ kernel), visible.T @ hidden


def operands(x: np.ndarray, hidden: int, batch: int) -> tuple[np.ndarray, ...]:
    """The kernel has orthonormal columns, so that the values neither overflow nor underflow."""
    rng = np.random.default_rng(0)
    kernel = np.linalg.qr(rng.normal(size=(x.shape[1], hidden)))[0].astype("float32", order="C")
    return kernel, x.reshape(-1, batch, x.shape[1]), rng.random((batch, hidden), "float32")


def step(x: np.ndarray, hidden: int, batch: int) -> Job:
    kernel, batches, chains = operands(x, hidden, batch)

    def run() -> int:
        for rows in batches:
            products(kernel, rows, chains)
        return len(batches)

    return Job(run)

"""rbms: the update of its own trainer, without the files that it writes at each one."""

import itertools
from collections.abc import Callable, Iterator
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from rbms.bernoulli_bernoulli.classes import BBRBM
from rbms.partition_function.ais import compute_partition_function_ais
from rbms.potts_bernoulli.classes import PBRBM
from rbms.potts_bernoulli.utils import ensure_zero_sum_gauge
from rbms.training.pcd import fit_batch_pcd

from benchmarks.speed.worker import Job

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.set_grad_enabled(False)


def about() -> dict[str, str]:
    device = torch.cuda.get_device_name() if DEVICE == "cuda" else DEVICE
    return {"version": f"{version('rbms')}, torch {torch.__version__}", "device": device}


def _waited(work: Callable[[], object], steps: int) -> Callable[[], int]:
    def run() -> int:
        work()
        getattr(torch, DEVICE).synchronize()
        return steps

    return run


def train(
    x: np.ndarray,
    hidden: int,
    batch: int,
    rate: float,
    steps: int = 10,
    kind: type = BBRBM,
    sweeps: int = 1,
    seed: int = 0,
    centered: bool = True,
) -> Job:
    torch.manual_seed(seed)
    model = kind.init_parameters(hidden, SimpleNamespace(data=x), DEVICE, torch.float32)
    for weight in model.parameters():
        weight.grad = torch.zeros_like(weight)
    optimizer = torch.optim.SGD(model.parameters(), lr=rate, maximize=True)
    data, weights = torch.from_numpy(x).to(DEVICE), torch.ones(batch, device=DEVICE)

    def updates() -> Iterator[None]:
        chains = model.init_chains(batch)
        while True:
            for chosen in torch.randperm(len(x), device=DEVICE).split(batch)[: len(x) // batch]:
                chains, _ = fit_batch_pcd(
                    (data[chosen], weights), chains, model, sweeps, 1.0, centered
                )
                optimizer.step()
                if kind is PBRBM:
                    ensure_zero_sum_gauge(model)
                yield

    def parameters() -> dict[str, np.ndarray]:
        kernel, visible, biases = (weight.cpu().numpy() for weight in model.parameters())
        return {
            "kernel": kernel.reshape(-1, hidden),
            "visible_bias": visible.ravel(),
            "hidden_bias": biases,
        }

    endless = updates()
    return Job(_waited(lambda: list(itertools.islice(endless, steps)), steps), parameters)


def step(x: np.ndarray, hidden: int, batch: int) -> Job:
    return train(x, hidden, batch, 0.05, len(x) // batch, centered=False)


def default(x: np.ndarray, hidden: int, batch: int) -> Job:
    return train(x, hidden, batch, 0.05, len(x) // batch)


def potts(x: np.ndarray, hidden: int, batch: int, **changes: Any) -> Job:
    return train(x, hidden, batch, kind=PBRBM, **{"rate": 0.05, "steps": len(x) // batch} | changes)


def _random_model(x: np.ndarray, hidden: int) -> BBRBM:
    kernel = np.random.default_rng(0).normal(0, 0.05, (x.shape[1], hidden))
    values = (kernel, np.zeros(x.shape[1]), np.zeros(hidden))
    return BBRBM(*(torch.tensor(v, dtype=torch.float32, device=DEVICE) for v in values))


def gibbs(x: np.ndarray, hidden: int, steps: int) -> Job:
    model = _random_model(x, hidden)
    chains = model.init_chains(len(x), start_v=torch.from_numpy(x))
    return Job(_waited(lambda: model.sample_state(chains, steps), steps))


def ais(x: np.ndarray, hidden: int, steps: int) -> Job:
    model = _random_model(x, hidden)
    return Job(_waited(lambda: compute_partition_function_ais(len(x), steps + 1, model), steps))

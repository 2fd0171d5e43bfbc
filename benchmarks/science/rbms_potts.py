"""Trains a Potts RBM with rbms for a given time. It runs in an environment of its own.

This is the update of rbms's own trainer, without the files that it writes at each one.
"""

import sys
import time
from types import SimpleNamespace

import numpy as np
import torch
from rbms.potts_bernoulli.classes import PBRBM
from rbms.potts_bernoulli.utils import ensure_zero_sum_gauge
from rbms.training.pcd import fit_batch_pcd

BATCH = 100


def main(
    rows: str, found: str, units: str, seconds: str, rate: str, sweeps: str, seed: str
) -> None:
    torch.manual_seed(int(seed))
    x, end = np.load(rows).astype("float32"), time.perf_counter() + float(seconds)
    model = PBRBM.init_parameters(int(units), SimpleNamespace(data=x), "cpu", torch.float32)
    for weight in model.parameters():
        weight.grad = torch.zeros_like(weight)
    optimizer = torch.optim.SGD(model.parameters(), lr=float(rate), maximize=True)
    chains, data, updates = model.init_chains(BATCH), torch.from_numpy(x), 0
    with torch.no_grad():
        while time.perf_counter() < end:
            batch = data[torch.randperm(len(data))[:BATCH]], torch.ones(BATCH)
            chains, _ = fit_batch_pcd(batch, chains, model, int(sweeps), beta=1.0)
            optimizer.step()
            ensure_zero_sum_gauge(model)
            updates += 1
    kernel, visible, hidden = (weight.numpy() for weight in model.parameters())
    values = {"visible_bias": visible.ravel(), "hidden_bias": hidden, "updates": updates}
    np.savez(found, kernel=kernel.reshape(-1, len(hidden)), **values)


if __name__ == "__main__":
    main(*sys.argv[1:])

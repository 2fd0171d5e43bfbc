"""learnergy's RBM, which has CD-1 and no persistent chains."""

import itertools
from importlib.metadata import version

import numpy as np
import torch
from learnergy.models.bernoulli import RBM
from torch.utils.data import TensorDataset

from benchmarks.speed.worker import Job

GPU = torch.cuda.is_available()


def about() -> dict[str, str]:
    return {
        "version": version("learnergy"),
        "device": torch.cuda.get_device_name() if GPU else "cpu",
    }


def train(x: np.ndarray, hidden: int, batch: int, rate: float, steps: int = 20) -> Job:
    torch.manual_seed(0)
    rbm = RBM(x.shape[1], hidden, learning_rate=rate, use_gpu=GPU)
    parts = torch.from_numpy(x).split(steps * batch)
    sets = itertools.cycle([TensorDataset(part, torch.zeros(len(part))) for part in parts])

    def parameters() -> dict[str, np.ndarray]:
        values = {"kernel": rbm.W, "visible_bias": rbm.a, "hidden_bias": rbm.b}
        return {name: value.detach().cpu().numpy() for name, value in values.items()}

    return Job(lambda: (rbm.fit(next(sets), batch_size=batch, epochs=1), steps)[1], parameters)


def step(x: np.ndarray, hidden: int, batch: int) -> Job:
    return train(x, hidden, batch, 0.05, len(x) // batch)

"""The contenders' processes, and the data that they share."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.science import common
from examples.science import proteins

# Each contender's module in `libraries`, and the package without which it is left out.
_LIBRARIES = {
    "TensorFlow": ("ours", "tensorflow"),
    "JAX": ("ours", "jax"),
    "Products in NumPy": ("floor", "numpy"),
    "Products in XLA": ("floor_xla", "jax"),
    "scikit-learn": ("with_sklearn", "sklearn"),
    "rbms": ("with_rbms", "rbms"),
    "learnergy": ("with_learnergy", "learnergy"),
}
TRAINING_ROWS = 50_000


class Contender:
    """A process of `worker`. Calling it with a method's name and arguments gives the answer."""

    def __init__(self, name: str, python: Path, folder: Path, settings: dict[str, str]) -> None:
        cores = str(len(os.sched_getaffinity(0)))
        settings |= {f"{each}_NUM_THREADS": cores for each in ("OMP", "OPENBLAS", "MKL")}
        settings |= {"PYTHONPATH": str(Path(__file__).parents[2]), "KERAS_BACKEND": name.lower()}
        self.name, self._folder, self._log = name, folder, folder / f"{name}.log"
        self.started = time.perf_counter()
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                [python, "-m", "benchmarks.speed.worker", _LIBRARIES[name][0]],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                cwd=folder,
                env=os.environ | settings,
            )

    def __call__(self, *request: Any) -> Any:
        print(json.dumps(request), file=self._process.stdin, flush=True)
        if not (answer := self._process.stdout.readline()):
            raise SystemExit(f"{self.name} failed:\n{self._log.read_text()[-3000:]}")
        return json.loads(answer)

    def make(self, job: str, kind: str, data: str, rows: int, **options: Any) -> float:
        return self("make", job, kind, str(self._folder / f"{data}.npy"), rows, options)

    def parameters(self, job: str) -> dict[str, np.ndarray]:
        self("save", job, str(path := self._folder / "parameters.npz"))
        with np.load(path) as file:
            return dict(file)

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


class Bench:
    """The data, the options, and where each contender's Python is."""

    def __init__(self, folder: Path, peers: Path | None, rounds: int, large: bool) -> None:
        self.folder, self.peers, self.rounds, self.large = folder, peers, rounds, large
        with np.load(common.path("oracles/mnist_binarized_salakhutdinov_murray.npz")) as file:
            train, self.test = (np.unpackbits(file[part], axis=1) for part in ("train", "test"))
        rng = np.random.default_rng(0)
        self.train, self.validation = np.split(rng.permutation(train), [TRAINING_ROWS])
        np.save(folder / "mnist.npy", self.train)
        alignment = proteins.read(common.path("other/WW_domain_MSA.fasta.gz"))
        np.save(folder / "ww.npy", np.tile(alignment, (4, 1)))
        np.save(folder / "wide.npy", rng.random((10_240, 4096), "float32") < 0.2)

    def available(self, names: tuple[str, ...]) -> list[str]:
        def has(python: Path, package: str) -> bool:
            code = f"import importlib.util as u; raise SystemExit(not u.find_spec({package!r}))"
            return subprocess.run([python, "-c", code], check=False).returncode == 0

        return [name for name in names if has(self._python(name), _LIBRARIES[name][1])]

    def start(self, name: str, **settings: str) -> contextlib.closing[Contender]:
        return contextlib.closing(Contender(name, self._python(name), self.folder, settings))

    def _python(self, name: str) -> Path:
        return self.peers if self.peers and name in ("rbms", "learnergy") else Path(sys.executable)

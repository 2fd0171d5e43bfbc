"""Times keras_rbm beside scikit-learn, rbms, learnergy and the bare matrix products.

Run it from the repository's root, with nothing else running:

    python -m benchmarks.speed --peers PYTHON_THAT_HAS_RBMS_AND_LEARNERGY

Whatever is not installed is left out. docs/results/performance.md explains the tables.
"""

import argparse
import functools
import importlib.util
import json
import os
import tempfile
from pathlib import Path

PARTS = ("steady", "scaling", "race", "distributed")


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.speed",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--peers", type=Path, help="a Python that has rbms and learnergy")
    parser.add_argument("--rounds", type=int, default=5, help="turns of each contender")
    parser.add_argument("--large", action="store_true", help="add 4096×4096, as a GPU does")
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("output/speed"),
        help="folder for the figures; a part that is there already is only printed",
    )
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.peers and not options.peers.is_file():
        parser.error(f"--peers must be a Python executable; there is none at {options.peers}")

    # Set before Keras is imported. Several processes have to share a GPU's memory.
    os.environ["KERAS_BACKEND"] = "jax" if importlib.util.find_spec("jax") else "tensorflow"
    os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
    from benchmarks.speed.bench import Bench

    options.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        peers = options.peers and options.peers.absolute()
        bench = functools.cache(lambda: Bench(Path(folder), peers, options.rounds, options.large))
        for name in options.parts:
            part = importlib.import_module(f"benchmarks.speed.{name}")
            path = options.output / f"{name}.json"
            if not path.exists():
                path.write_text(json.dumps(part.measure(bench())))
            found = json.loads(path.read_text())
            for head, *rows in part.report(found):
                lines = (
                    "| " + " | ".join(row) + " |" for row in (head, ["---"] * len(head), *rows)
                )
                print(*lines, "", sep="\n", flush=True)
            if name == "race":
                part.plot(found, options.output / "race.png")


if __name__ == "__main__":
    main()

"""Test log-likelihoods of `kr.tune` on the binary density benchmarks.

Each set's result goes to a file of its own, and sets that have one are skipped, so a run can be
stopped and resumed. It ends by printing a table of all the results so far, which
docs/results/density.md holds.

    python -m benchmarks.density [SET ...] [--seconds 600] [--folder docs/records/density]
"""

import argparse
import json
import warnings
from pathlib import Path
from typing import Any

import keras
import numpy as np

import keras_rbm as kr
from benchmarks.likelihood import path

#: The best in Watson et al. (2023), Rooshenas and Lowd (2014), Germain et al. (2015) and Melchior,
#: Fischer and Wiskott (2016).
PUBLISHED = {
    "baudio": -39.02,
    "jester": -51.94,
    "nltcs": -5.99,
    "nips": -270.35,
    "plants": -12.26,
    "accidents": -26.32,
    "mushrooms": -9.55,
    "dna": -79.66,
}
#: Of annealing. The second is used if AIS and RAISE differ by more than `CLOSE` after the first.
STEPS, CLOSE = (30_000, 150_000), 0.1
SETTINGS = ("units", "l1", "l2", "updates", "learning_rate", "sampler")


def scores(rbm: kr.RBM, test: np.ndarray) -> dict[str, Any]:
    for steps in STEPS:
        with warnings.catch_warnings(
            record=True, action="always", category=kr.FitWarning
        ) as caught:
            # Where the smaller layer can be enumerated, "auto" does that.
            found = [rbm.log_likelihood(test, m, steps=steps, verbose=0) for m in ("auto", "raise")]
        if abs(found[0].value - found[1].value) <= CLOSE:
            break
    figures = {each.method: [round(each.value, 4), round(each.stderr, 4)] for each in found}
    return {"steps": steps, "test": figures, "warnings": [str(each.message) for each in caught]}


def measured(name: str, seconds: float) -> dict[str, Any]:
    with np.load(path(f"density/{name}.npz")) as file:
        train, valid, test = (file[split] for split in ("train", "valid", "test"))
    rbm = kr.tune(train, valid, seconds, seed=0)
    (chosen,) = (trial for trial in rbm.trials if trial["chosen"])
    return {
        "backend": keras.config.backend(),
        "seconds": seconds,
        "trials": len(rbm.trials),
        "chosen": {key: chosen[key] for key in (*SETTINGS, "val_log_likelihood")},
        **scores(rbm, test),
    }


def table(folder: Path) -> str:
    lines = [
        "| Set | AIS | RAISE | Published | Units | L1 | L2 | Updates | Rate | Sampler | Trials |",
        "|---" * 11 + "|",
    ]
    for name, best in PUBLISHED.items():
        if (file := folder / f"{name}.json").exists():
            record = json.loads(file.read_text())
            scores = [
                f"{value:.3f} (exact)" if method == "exact" else f"{value:.2f} ± {error:.2f}"
                for method, (value, error) in record["test"].items()
            ]
            figures = (each.replace("-", "−") for each in (*scores, f"{best:.2f}"))
            settings = (str(record["chosen"][key]) for key in SETTINGS)
            lines.append(f"| {' | '.join([name, *figures, *settings, str(record['trials'])])} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"any of {', '.join(PUBLISHED)}")
    parser.add_argument("--seconds", type=float, default=600, help="the budget for each set")
    parser.add_argument("--folder", type=Path, default=Path("docs/records/density"))
    options = parser.parse_args()
    if unknown := set(options.sets) - set(PUBLISHED):
        parser.error(f"unknown sets: {sorted(unknown)}")
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.sets or PUBLISHED:
        if not (file := options.folder / f"{name}.json").exists():
            text = json.dumps(measured(name, options.seconds), indent=1, ensure_ascii=False)
            file.with_suffix(".part").write_text(text + "\n", encoding="utf-8")
            file.with_suffix(".part").replace(file)
    print(table(options.folder))


if __name__ == "__main__":
    main()

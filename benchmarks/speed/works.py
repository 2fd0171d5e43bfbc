"""Who is timed, and on what."""

from typing import Any, NamedTuple

OURS = ("TensorFlow", "JAX")
FLOORS = ("Products in NumPy", "Products in XLA")
PEERS = ("scikit-learn", "rbms", "learnergy")
EVERYONE = (*OURS, *FLOORS, *PEERS)
_WITH_RBMS = (*OURS, "rbms")


class Work(NamedTuple):
    who: tuple[str, ...]
    kind: str
    rows: int
    options: dict[str, Any]
    data: str = "mnist"


def _usual(**changes: Any) -> dict[str, Any]:
    return {"hidden": 500, "batch": 100, **changes}


PLAIN, DEFAULT = "PCD-1 with SGD", "The default recipe"
# The works of one group take turns within a round, so that their ratios are from one run.
GROUPS = [
    {
        PLAIN: Work(EVERYONE, "step", 25_600, _usual()),
        DEFAULT: Work(_WITH_RBMS, "default", 25_600, _usual()),
    },
    {"PCD-1 with SGD, batch 10": Work(EVERYONE, "step", 6400, _usual(batch=10))},
    {"Gibbs sweep, of 1000": Work(_WITH_RBMS, "gibbs", 100, {"hidden": 500, "steps": 1000})},
    {"AIS step, of 500": Work(_WITH_RBMS, "ais", 100, {"hidden": 500, "steps": 500})},
    {"Potts step, WW, 100 units": Work(_WITH_RBMS, "potts", 25_600, _usual(hidden=100), "ww")},
    {
        "Parallel tempering": Work(OURS, "default", 3200, _usual(sampler="pt")),
        "Weight uncertainty": Work(OURS, "default", 6400, _usual(weight_uncertainty=True)),
        "mixed_bfloat16": Work(OURS, "default", 6400, _usual(dtype="mixed_bfloat16")),
        "DBM, 784-500-1000": Work(OURS, "default", 3200, _usual(hidden=[500, 1000])),
    },
]
LARGE = {
    "4096×4096, batch 1024": Work(
        (*OURS, FLOORS[1], *PEERS[1:]), "step", 10_240, {"hidden": 4096, "batch": 1024}, "wide"
    )
}

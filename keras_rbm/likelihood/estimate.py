import dataclasses

import numpy as np
from numpy.typing import NDArray

METHODS = ("auto", "exact", "ais", "reverse_ais", "raise", "trajectory")


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A log partition function or a mean log-likelihood, in nats. `float(estimate)` is its value.

    Attributes:
        value: The estimate.
        stderr: Its Monte Carlo standard error, 0 if nothing was drawn. It cannot reflect modes
            that no run found, and leaves out the sampling error of the data set.
        method: How log Z was found: "exact", "ais", "reverse_ais", "raise" or "trajectory".
        is_bound: Whether a likelihood aims at a lower bound, as RAISE and deep models do.
        per_row: For a likelihood, the value for each row. All rows share one estimate of log Z.
    """

    value: float
    stderr: float
    method: str
    is_bound: bool = False
    per_row: NDArray[np.float64] | None = dataclasses.field(default=None, repr=False, compare=False)

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return format(self, ".2f")

    def __format__(self, spec: str) -> str:
        spec = spec or ".2f"
        error = "" if self.method == "exact" and not self.stderr else f" ± {self.stderr:{spec}}"
        bound = ", lower bound" if self.is_bound else ""
        return f"{self.value:{spec}}{error} ({self.method}{bound})"

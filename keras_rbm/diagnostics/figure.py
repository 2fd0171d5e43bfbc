"""A report as one figure."""

import math
from typing import Any

_MOST_POINTS = 20_000


def of(report: Any) -> Any:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 8), layout="constrained")
    (means, pairs), (overlay, chains) = figure.subplots(2, 2)
    r = report.mean_correlation
    score = f"error {report.mean_error:.3f}" if math.isnan(r) else f"r = {r:.3f}"
    _against(means, report.means, f"Means: {score}")
    _against(pairs, report.pairs, f"Connected correlations: r = {report.pair_correlation:.3f}")

    for points, label in zip(report.projections[::-1], ("Data", "Samples"), strict=True):
        overlay.scatter(*points[:_MOST_POINTS].T, s=6, alpha=0.5, linewidths=0, label=label)
    title = f"Adversarial accuracy: {report.adversarial_accuracy:.3f}"
    overlay.set(title=title, xlabel="First principal component", ylabel="Second")
    overlay.legend(markerscale=3)

    chains.axhline(0, color="grey", linewidth=0.5)
    chains.plot(*zip(*report.autocorrelation.items(), strict=True), marker="o")
    chains.set_xscale("symlog", linthresh=1)
    chains.set(title="Autocorrelation", xlabel="Gibbs sweeps", xlim=(0, None), ylim=(-0.2, 1.05))
    dead, duplicates = len(report.dead_units), len(report.duplicate_units)
    figure.suptitle(f"Hidden units: {dead} dead, {duplicates} duplicate pairs")
    return figure


def _against(axes: Any, values: Any, title: str) -> None:
    samples, data = values[:, :: values.shape[1] // _MOST_POINTS + 1]
    axes.scatter(data, samples, s=6, alpha=0.5, linewidths=0)
    axes.axline((0, 0), slope=1, color="grey", linewidth=0.5)
    axes.set(title=title, xlabel="Data", ylabel="Samples")

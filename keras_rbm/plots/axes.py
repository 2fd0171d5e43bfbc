from matplotlib.axes import Axes


def or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # It chooses a window system, which axes of your own do not need.

    return pyplot.subplots(layout="constrained")[1]

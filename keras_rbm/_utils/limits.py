"""Sizes beyond any real use, which are refused before memory is asked for."""

#: Units in a layer, chains, samples, classes, and the runs and temperatures of an annealing.
COUNT = 50_000_000
#: Values in a kernel, or in all the chains of a sampler or of a call: 16 GB in float32.
VALUES = 4_000_000_000
#: Turns of a compiled loop, whose counter is an int32.
STEPS = 2_000_000_000
#: A draw multiplies by a square matrix of this size.
CATEGORIES = 50_000
#: The levels of one column of a table. Rarer categories share one more.
LEVELS = 1000
#: What one call reads of a stream of unknown length, and the values that it keeps: 2 GB in float32.
STREAM_BATCHES, STREAM_VALUES = 1_000_000, 500_000_000


def require(what: str, count: int, each: int, remedy: str) -> None:
    """Raises unless `count` things of `each` values are within the limits."""
    if count > COUNT:
        raise ValueError(f"{count:,} {what} are more than the limit of {COUNT:,}. {remedy}")
    if count * each > VALUES:
        raise ValueError(
            f"{count:,} {what} of {each:,} values each need {count * each:,} values, and the limit "
            f"is {VALUES:,}. {remedy}"
        )

"""Sorting and order statistics, for up to a hundred million rows."""

from typing import Any

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.compiled.threads import available, filled, together

MEDIAN_TO_SD = 1.4826  # of the sizes of normal values


def median(values: Floats) -> float:
    middle, parted = len(values) // 2, values.copy()
    parted.partition(middle)  # With one index NumPy vectorises this; np.median asks for three.
    return float(parted[middle] if len(values) % 2 else (parted[middle] + parted[:middle].max()) / 2)


def row_medians(values: Floats) -> Floats:
    """As a column. Short rows are quicker to sort than to partition."""
    ordered, width = np.sort(values, axis=1), values.shape[1]
    return (ordered[:, [width // 2]] + ordered[:, [(width - 1) // 2]]) / 2


def sorted_set(*arrays: Any) -> Any:
    """As np.union1d, which hashes whole numbers, and is ten times slower for it."""
    values = np.sort(np.concatenate(arrays))
    return values[np.append(True, values[1:] > values[:-1])]


def quantile_of_sorted(values: Floats, level: float) -> float:
    """np.quantile is slower to select several than a vectorised sort is to order them all."""
    index, share = divmod(level * (len(values) - 1), 1)
    return float(values[int(index)] * (1 - share) + values[min(int(index) + 1, len(values) - 1)] * share)


def sort_order(scaled: Floats) -> tuple[Integers, Floats]:
    """The order of values in [0, 1], and the values in that order.

    NumPy sorts integers several times faster than it finds an order, so each index rides in the low bits of its key.
    """
    n = len(scaled)
    if np.all(scaled[1:] >= scaled[:-1]):
        return np.arange(n), scaled
    bits = n.bit_length()

    def leading(values: Floats) -> Integers:
        return (values * 2.0 ** (62 - bits)).astype(np.int64)

    order = filled(lambda part: leading(scaled[part]) << bits | np.arange(part.start, part.stop), n)
    if available(n) > 1:
        order.partition(n // 2)
        together([order[: n // 2].sort, order[n // 2 :].sort], n)
    else:
        order.sort()
    order &= (1 << bits) - 1
    ordered = gather(scaled, order)

    # Some values may differ only in the bits that were given up.
    if len(swapped := np.flatnonzero(ordered[1:] < ordered[:-1])):
        keys = np.unique(leading(ordered[swapped])) * 2.0 ** (bits - 62)
        starts, stops = np.searchsorted(ordered, [keys, keys + 2.0 ** (bits - 62)])
        sizes = stops - starts
        places = np.repeat(stops - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        mended = places[np.argsort(ordered[places], kind="stable")]
        order[places], ordered[places] = order[mended], ordered[mended]
    return order, ordered


def gather(values: Floats, order: Integers) -> Floats:
    """values[order], which for a large shuffle waits on memory, and so gains from a second core."""
    values = np.ascontiguousarray(values)
    return filled(lambda part: values.take(order[part], mode="clip"), len(order))


def order_ties(order: Integers, new: Any, keys: list[Floats]) -> None:
    """Sort `order` within each tie by the keys, so that no result depends on the order of the rows."""
    tied = np.flatnonzero(~(np.append(True, new) & np.append(new, True)))
    rows, groups = order[tied], np.cumsum(np.append(0, new))[tied]
    if len(keys) > 1:
        order[tied] = rows[np.lexsort([*(key[rows] for key in keys[::-1]), groups])]
        return
    by_key = np.argsort(keys[0][rows])
    bits = len(tied).bit_length()
    ranks = np.sort(groups[by_key] << bits | np.arange(len(tied))) & ((1 << bits) - 1)
    order[tied] = rows[by_key[ranks]]

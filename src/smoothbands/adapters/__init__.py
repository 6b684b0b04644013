"""smoothbands inside other libraries. Each module needs the extra of the same name."""

from smoothbands.base import Floats


def too_few(x: Floats) -> bool:
    """Whether a plot's group has fewer than the three distinct x that a fit needs."""
    return len(x) < 3 or not ((x > x.min()) & (x < x.max())).any()

"""A whole SiZer map against the slopes alone from R's KernSmooth."""

import smoothbands as sb
from benchmarks.common import duration, in_r, seconds, synthetic, table


def rows():
    for n in (100_000, 1_000_000):
        x, y = synthetic(n)
        ours, peer = seconds(lambda: sb.sizer(x, y)), in_r("locpoly", x=x, y=y, bandwidths=sb.sizer(x, y).bandwidths)[0]
        yield f"{n:,}", duration(peer), duration(ours), f"{peer / ours:.1f}"


def run():
    table("SiZer against KernSmooth", ("n", "21 calls of `locpoly`", "the 401 x 21 map", "times faster"), rows())

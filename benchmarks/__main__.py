"""Print the tables in docs/evidence.md."""

import argparse
import os
from importlib import import_module

SPEED = ("headline", "default_speed", "surface", "scaling", "kernels", "families", "sizer", "interfaces", "survey")
ACCURACY = (
    "yardstick",
    "parts",
    "eclipses",
    "awkward",
    "measurements",
    "against_stan",
    "false_alarms",
    "densities",
    "calibration",
    "accuracy",
)
GROUPS = {"speed": SPEED, "evidence": ACCURACY}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "sections",
        nargs="*",
        metavar="SECTION",
        help=f"speed (the default), evidence, or any of: {', '.join(SPEED + ACCURACY)}",
    )
    sections = [name for given in parser.parse_args().sections or ["speed"] for name in GROUPS.get(given, [given])]
    if unknown := set(sections) - {*SPEED, *ACCURACY}:
        parser.error(f"there is no section {unknown.pop()}")
    # Set before NumPy is loaded, and inherited by the peers.
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
    from benchmarks.common import Unavailable

    for name in sections:
        try:
            import_module(f"benchmarks.{name}").run()
        except Unavailable as reason:
            print(f"\nSkipped the rest of {name}: {reason}.")


if __name__ == "__main__":
    main()

"""Every public call, and the main one on many kinds of input."""

import io
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import smoothbands as sb
from benchmarks.common import DATA, data_file, duration, fit_plain, seconds, signal, synthetic, table

SIZES = (100, 1000, 10_000, 1_000_000)
KINDS = ("smooth", "rough", "noise", "fine", "finest", "faint and fine", "clustered", "tied")


def _picture(draw):
    draw((figure := Figure(layout="constrained")).subplots())
    figure.savefig(io.BytesIO())


def _report(fit):
    with tempfile.TemporaryDirectory() as folder:
        fit.report(Path(folder, "report.html"))


def _fresh(fit):
    """The same posterior, without the answers that it has kept."""
    return sb.Fit(fit._curves)


CALLS = {
    "smoothness_bands": lambda fit: fit.smoothness_bands(),
    "amplitude_band": lambda fit: fit.amplitude_band(),
    "amplitude_band, simultaneous": lambda fit: fit.amplitude_band(simultaneous=True),
    "prediction_band": lambda fit: fit.prediction_band(),
    "sample(1000)": lambda fit: fit.sample(1000),
    "joint_sample(1000)": lambda fit: fit.joint_sample(1000),
    "dip": lambda fit: fit.dip(prominence=0.3),
    "monotone": lambda fit: fit.monotone(prominence=0.3),
    "optima_count": lambda fit: fit.optima_count(prominence=0.3),
    "slope_intervals": lambda fit: fit.slope_intervals(),
    "bayes_factor": lambda fit: fit.bayes_factor("linear"),
    "check_curve": lambda fit: fit.check_curve(signal),
    "print, with diagnostics": lambda fit: str(_fresh(fit)),
    "plot, saved": lambda fit: _picture(fit.plot),
    "plot_length_scale, saved": lambda fit: _picture(fit.plot_length_scale),
    "plot_slope, saved": lambda fit: _picture(fit.plot_slope),
    "plot_diagnostics, saved": lambda fit: _picture(fit.plot_diagnostics),
    "report": _report,
}


def calls():
    data = [synthetic(n) for n in SIZES]
    fits, costs = (
        [fit_plain(*pair) for pair in data],
        [seconds(lambda: fit_plain(*pair).smoothness_bands()) for pair in data],
    )
    yield "fit and smoothness_bands", *map(duration, costs), "1"
    for name, call in CALLS.items():
        times = [seconds(lambda: call(fit), 0.2) for fit in fits]
        yield name, *map(duration, times), f"{times[1] / costs[1]:.1f}"
    others = {"sizer": {}, 'sizer, method="bayes"': {"method": "bayes"}}
    for name, options in others.items():
        yield name, *(duration(seconds(lambda: sb.sizer(*pair, **options), 0.2)) for pair in data), ""
    yield "compare_kernels", *(duration(seconds(lambda: sb.compare_kernels(*pair), 0.2)) for pair in data), ""
    for call in (sb.density, sb.density_sizer):
        yield call.__name__, *(duration(seconds(lambda: call(y), 0.2)) for _, y in data), ""


def inputs():
    smooth = None
    for kind in KINDS:
        data = [synthetic(n, kind, seed=7) for n in SIZES]
        times = [seconds(lambda: fit_plain(*pair).smoothness_bands(), 0.3) for pair in data]
        smooth = smooth or times[-1]
        yield kind, *map(duration, times), f"{times[-1] / smooth:.1f}"


def real_files():
    paths = [path for path in sorted(DATA.glob("clean/*.csv")) if len(sb.read_table(path)) > 1]
    for label, group in (
        ("The small real files", paths),
        ("The Kepler light curve", [data_file("large/kepler_kic10666592.csv")]),
    ):
        pairs = [list(sb.read_table(path).values())[:2] for path in group]
        times = [seconds(lambda: fit_plain(*pair).smoothness_bands(), 0.1) for pair in pairs]
        yield label, len(times), duration(np.median(times)), duration(max(times))


def run():
    sizes = [f"n = {n:,}" for n in SIZES]
    table("Each call", ("call", *sizes, "fits, at n = 1,000"), calls())
    table("Each kind of input", ("input", *sizes, "smooth fits, at a million"), inputs())
    table("Real files", ("data", "files", "median", "slowest"), real_files())

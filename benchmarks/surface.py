"""Every public call, and the main one on many kinds of input."""

import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import smoothbands as sb
from benchmarks.common import DATA, data_file, duration, fit_plain, seconds, signal, synthetic, table
from benchmarks.scenarios import scenario

SIZES = (100, 10_000, 1_000_000)
KINDS = ("smooth", "rough", "noise", "fine", "finest", "faint and fine", "clustered", "tied")


def _picture(draw):
    draw((figure := Figure(layout="constrained")).subplots())
    figure.savefig(io.BytesIO())


def _written(write, read=bool):
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "file.html"))
        read(path)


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
    "highest": lambda fit: fit.highest(),
    "crossing": lambda fit: fit.crossing(0.5),
    "measure": lambda fit: fit.measure(lambda x, curve: curve.mean()),
    "difference, with its intervals": lambda fit: sb.difference(fit, _fresh(fit)).intervals(),
    "residuals": lambda fit: _fresh(fit).residuals,
    "noise_band": lambda fit: fit.noise_band(),
    "length_band": lambda fit: fit.length_band(),
    "bayes_factor": lambda fit: fit.bayes_factor("linear"),
    "check_curve": lambda fit: fit.check_curve(signal),
    "print, with diagnostics": lambda fit: str(_fresh(fit)),
    "plot, saved": lambda fit: _picture(fit.plot),
    "plot_length_scale, saved": lambda fit: _picture(fit.plot_length_scale),
    "plot_slope, saved": lambda fit: _picture(fit.plot_slope),
    "plot_diagnostics, saved": lambda fit: _picture(fit.plot_diagnostics),
    "plot_parts, saved": lambda fit: fit.plot_parts().savefig(io.BytesIO()),
    "report": lambda fit: _written(fit.report),
    "save": lambda fit: _written(fit.save),
    "save and load": lambda fit: _written(fit.save, sb.load),
}


def calls():
    """Each call on the plain fit, and then on the default fit of data that need parts."""
    data = [synthetic(n) for n in SIZES]
    jobs = [partial(fit_plain, *pair) for pair in data] + [
        partial(sb.fit, *scenario("uneven", 1, n)[:2]) for n in SIZES
    ]
    fits = [job() for job in jobs]
    yield "fit and smoothness_bands", *(duration(seconds(lambda: job().smoothness_bands())) for job in jobs)
    for name, call in CALLS.items():
        yield name, *(duration(seconds(lambda: call(fit), 0.2)) for fit in fits)


def other_calls():
    data = [synthetic(n) for n in SIZES]
    others = {"sizer": {}, 'sizer, method="bayes"': {"method": "bayes"}}
    for name, options in others.items():
        yield name, *(duration(seconds(lambda: sb.sizer(*pair, **options), 0.2)) for pair in data)
    yield "compare_kernels", *(duration(seconds(lambda: sb.compare_kernels(*pair), 0.2)) for pair in data)
    for call in (sb.density, sb.density_sizer):
        yield call.__name__, *(duration(seconds(lambda: call(y), 0.2)) for _, y in data)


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
    table("Each call", ("call", *sizes, *(f"with parts, {size}" for size in sizes)), calls())
    table("Calls that make their own fits", ("call", *sizes), other_calls())
    table("Each kind of input", ("input", *sizes, "smooth fits, at a million"), inputs())
    table("Real files", ("data", "files", "median", "slowest"), real_files())

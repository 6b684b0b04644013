"""Curves a second on a real survey, and memory against the number of curves."""

import sys
import tempfile
from pathlib import Path

import duckdb
import pandas as pd

import smoothbands as sb
from benchmarks.common import data_file, in_r, measured, seconds, table

SIMULATE = """COPY (
    SELECT i % {count} AS id, x, sin(x * (3 + i % {count} % 5)) + 0.3 * (random() + random() - 1) AS y
    FROM (SELECT i, random() AS x FROM range({count} * 200) AS rows(i))
) TO '{path}'"""


def rates():
    frame = pd.read_csv(data_file("large/crts_transients.csv"))
    count = frame["id"].nunique()
    peer = count / in_r("survey", x=frame["mjd"], y=frame["mag"], group=frame["id"].factorize()[0])[0]
    yield "a loop of `bam`", f"{peer:.0f}", "1.00", f"{1e6 / peer / 3600:.1f}"
    sb.fit_groups("mjd", "mag", data=frame[:15_000], by="id", n_jobs=2)  # starts the workers
    sb.fit_groups("mjd", "mag", data=frame[:15_000], by="id")
    for model, jobs in (("plain", 1), ("plain", 2), ("auto", 1), ("auto", 2)):
        options = {"data": frame, "by": "id", "n_jobs": jobs, "model": model}
        rate = count / seconds(lambda: sb.fit_groups("mjd", "mag", **options), 0, warm=False)
        label = f"`model={model!r}`, {jobs} core{'s' * (jobs > 1)}"
        yield label, f"{rate:.1f}", f"{rate / peer:.2f}", f"{1e6 / rate / 3600:.1f}"


def memory():
    with tempfile.TemporaryDirectory() as folder:
        for count in (12_500, 50_000, 200_000):
            duckdb.execute(SIMULATE.format(count=count, path=(path := Path(folder, "curves.parquet"))))
            options = "--by", "id", "--model", "plain", "--out", Path(folder, "out.csv")
            command = [sys.executable, "-m", "smoothbands", "survey", path, *options]
            yield f"{count:,}", f"{200 * count:,}", f"{measured(command)[1] / 1e6:.0f} MB"


def run():
    table("395 CRTS light curves", ("method", "curves a second", "against `bam`", "hours for a million"), rates())
    table("Memory in a survey", ("curves", "rows", "peak of the largest process"), memory())

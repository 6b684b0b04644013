"""Simulated files with the names, columns and ranges of the real ones that the manual reads."""

import numpy as np
import pandas as pd


def write(path):
    rng = np.random.default_rng(0)
    t = np.sort(rng.random(120))
    y = np.sin(11 * t) + rng.normal(0, 0.3, len(t))
    light = {"mjd": 58000 + 900 * t, "mag": 18 + 0.3 * y, "magerr": rng.uniform(0.05, 0.15, len(t))}
    columns = {
        "agn_digitised": {"day": 2500 * t, "mag": light["mag"]},
        "bpd": {"birthweight": 450 + 1300 * t, "bpd": 1 * (rng.random(len(t)) > t)},
        "co2_monthly": {"year": 1985 + 20 * t, "co2_ppm": 350 + 30 * t + np.sin(40 * np.pi * t) + y / 5},
        "coal_disasters": {"year": 1851 + np.arange(len(t)), "disasters": rng.poisson(3.5 - 3 * t)},
        "crts_sn_CSS120825": light | {"mag": 19 + y / 9 - 4 * np.exp(-(((t - 0.5) / 0.08) ** 2))},
        "faithful": {"waiting": np.round(np.where(t < 0.35, 55, 80) + rng.normal(0, 6, len(t)))},
        "fossil": {"age": 92 + 31 * t, "strontium_ratio": 0.7074 + 1e-4 * y},
        "galaxies": {"velocity": 20_000 + 4000 * y},
        "global_temperature": {"year": 1880 + 141 * t, "anomaly_c": t**3 + y / 10},
        "nile": {"year": 1871 + np.arange(len(t)), "flow": 900 + 150 * y},
        "ztf_lc_dr19": light | {"catflags": 1 * (rng.random(len(t)) < 0.1), "filtercode": ["zg", "zr"] * 60},
    }
    pd.DataFrame(columns[path.stem]).to_csv(path, index=False)

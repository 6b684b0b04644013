"""Classify light curves from summary statistics, with and without shape features.

The table needs the columns id, mjd, mag, magerr and label.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

import smoothbands as sb


def summary_statistics(rows):
    mag = rows.groupby("id")["mag"]
    quantiles = mag.quantile([0, 0.05, 0.25, 0.75, 0.95, 1]).unstack().sub(mag.median(), axis=0).add_prefix("quantile ")
    plain = mag.agg(["median", "std", "skew", pd.Series.kurt])
    return plain.join(quantiles).assign(error=rows.groupby("id")["magerr"].median())


def shape_features(rows):
    fits = sb.fit_groups("mjd", "mag", yerr="magerr", data=rows, by="id", n_jobs=-1).set_index("id")
    # The number of rows and the dates describe the survey, not the star.
    shapes = fits.drop(columns=["n", "error", "parts", "checks", "highest_location", "lowest_location"])
    shapes = shapes.dropna(axis=1, how="all").astype(float)
    # A tree splits on one column at a time, so it must be handed the differences and ratios that matter.
    mag = rows.groupby("id")["mag"]
    shapes = shapes.assign(
        highest_height=shapes["highest_height"] - mag.median(),
        lowest_height=shapes["lowest_height"] - mag.median(),
        share_of_range=shapes["smooth_amplitude"] / (mag.max() - mag.min()),
        asymmetry=shapes["rough_steepest_rise"] / shapes["rough_steepest_fall"].clip(1e-9),
        brightening_rate=shapes["rough_steepest_fall"] / shapes["rough_amplitude"].clip(1e-9),
    )
    return shapes.join(fits["parts"].str.get_dummies(" "))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--repeats", type=int, default=10, help="of five-fold cross-validation")
    arguments = parser.parse_args()
    rows = pd.read_csv(arguments.table)
    labels = rows.groupby("id")["label"].first()
    labels = labels[labels.isin(labels.value_counts().index[:5])]
    rows = rows[rows["id"].isin(labels.index)]

    plain, shapes = summary_statistics(rows), shape_features(rows)
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=arguments.repeats, random_state=0)
    forest = RandomForestClassifier(200, min_samples_leaf=2, class_weight="balanced", random_state=0)
    print(f"{len(labels)} curves: {', '.join(f'{count} {name}' for name, count in labels.value_counts().items())}.")
    scores = []
    for name, features in (("Summary statistics", plain), ("With shape features", plain.join(shapes))):
        scores.append(
            cross_val_score(
                forest, features.loc[labels.index], labels, cv=folds, scoring="balanced_accuracy", n_jobs=-1
            )
        )
        print(f"{name}: balanced accuracy {scores[-1].mean():.3f}, sd {scores[-1].std(ddof=1):.3f} across folds.")
    gains = np.subtract(*scores[::-1])
    print(f"Difference on the same folds: {gains.mean():+.3f}, sd {gains.std(ddof=1):.3f}.")


if __name__ == "__main__":
    main()

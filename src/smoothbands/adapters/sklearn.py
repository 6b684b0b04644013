"""A scikit-learn regressor."""

from typing import Any, Self

from smoothbands.base import InputError, optional_import
from smoothbands.fitting import fit

base = optional_import("sklearn.base", "sklearn")
validation = optional_import("sklearn.utils.validation", "sklearn")


class SmoothbandsRegressor(base.RegressorMixin, base.BaseEstimator):  # type: ignore[name-defined]
    """The posterior mean of a curve in one feature, with its smoothness integrated out.

    Parameters
    ----------
    kernel, mean, priors, family, df, model, period, cyclic
        As for `smoothbands.fit`.
    column : int, optional
        Which feature to use, if X has more than one.

    Attributes
    ----------
    fit_ : Fit
        For every other question.
    """

    def __init__(
        self,
        kernel: str | None = None,
        mean: Any = "median",
        priors: Any = None,
        family: str | None = None,
        df: float | None = None,
        column: int | None = None,
        model: Any = None,
        period: Any = None,
        cyclic: Any = None,
    ) -> None:
        self.kernel, self.mean, self.priors, self.family, self.df = kernel, mean, priors, family, df
        self.column, self.model, self.period, self.cyclic = column, model, period, cyclic

    def fit(self, X: Any, y: Any) -> Self:
        """Fit y against the one feature in X."""
        X, y = validation.validate_data(self, X, y, y_numeric=True, ensure_min_samples=3)
        if (X.shape[1] > 1) if self.column is None else not -X.shape[1] <= self.column < X.shape[1]:
            raise InputError(f"X has {X.shape[1]} features, and this model takes one. Select it, or set column.")
        options = {name: value for name, value in self.get_params(deep=False).items() if name != "column"}
        self.fit_ = fit(X[:, self.column or 0], y, **options)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The posterior mean of the curve, and with `return_std` its posterior sd, which leaves out the noise."""
        validation.check_is_fitted(self)
        band = self.fit_.amplitude_band(at=validation.validate_data(self, X, reset=False)[:, self.column or 0])
        return (band.mean, band.sd) if return_std else band.mean

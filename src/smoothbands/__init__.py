"""Smooth y against x, and see how uncertain the smoothness is. Start with `fit`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from smoothbands.base import InputError
    from smoothbands.densities.estimate import Density, density
    from smoothbands.fitting import compare_kernels, fit, load
    from smoothbands.model.priors import HalfCauchy, Priors
    from smoothbands.results.difference import Difference, difference
    from smoothbands.results.fit import Fit
    from smoothbands.sizers.maps import SizerMap, density_sizer, sizer
    from smoothbands.surveys.frames import fit_groups
    from smoothbands.tables.reading import read_table

__version__ = "0.1.0"
__all__ = [
    "Density",
    "Difference",
    "Fit",
    "HalfCauchy",
    "InputError",
    "Priors",
    "SizerMap",
    "compare_kernels",
    "density",
    "density_sizer",
    "difference",
    "fit",
    "fit_groups",
    "load",
    "read_table",
    "sizer",
]

# Each name is imported when first used, which keeps `import smoothbands` and `--help` instant.
_HOMES = {
    "Density": "densities.estimate",
    "Difference": "results.difference",
    "Fit": "results.fit",
    "HalfCauchy": "model.priors",
    "InputError": "base",
    "Priors": "model.priors",
    "SizerMap": "sizers.maps",
    "compare_kernels": "fitting",
    "density": "densities.estimate",
    "density_sizer": "sizers.maps",
    "difference": "results.difference",
    "fit": "fitting",
    "fit_groups": "surveys.frames",
    "load": "fitting",
    "read_table": "tables.reading",
    "sizer": "sizers.maps",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'smoothbands' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"smoothbands.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return __all__

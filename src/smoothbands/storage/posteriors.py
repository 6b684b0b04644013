"""A whole fit, to and from a file. The integration is stored, and so is not done again."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from smoothbands.base import InputError
from smoothbands.data.groups import Binning
from smoothbands.evidence.approximate.expansion import ExpandedLikelihood
from smoothbands.evidence.approximate.propagation import PropagatedLikelihood
from smoothbands.evidence.approximate.sites import Sites
from smoothbands.evidence.composite import Composite
from smoothbands.evidence.interface import Likelihood
from smoothbands.evidence.pooling import Pooled
from smoothbands.model.families.base import ApproximatedFamily, StandIn
from smoothbands.model.specification import Model
from smoothbands.posterior.cubature.climbing import Mode
from smoothbands.posterior.cubature.density import JointDensity
from smoothbands.posterior.cubature.modes import Located
from smoothbands.posterior.cubature.posterior import CubaturePosterior
from smoothbands.posterior.cubature.sampling import Sample
from smoothbands.posterior.interface import Posterior
from smoothbands.posterior.lattice.likelihoods import exact_likelihood
from smoothbands.posterior.lattice.posterior import LatticePosterior
from smoothbands.posterior.lattice.ratio_and_noise import NODES, STENCIL
from smoothbands.posterior.lattice.slices import Slice
from smoothbands.storage import archive
from smoothbands.storage.models import restored_model, stored_model

_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile, OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError,
    RuntimeError, AssertionError,
)  # fmt: skip


def save(posterior: Posterior, path: Path) -> None:
    content = {"model": stored_model(posterior.model), "floor": posterior.floor}
    if isinstance(posterior, CubaturePosterior):
        content["cubature"] = _stored_cubature(posterior)
    elif isinstance(posterior, LatticePosterior):
        content["lattice"] = _stored_lattice(posterior)
    archive.write(path, content)


def load(path: Path) -> Posterior:
    try:
        content = archive.read(path)
        model = restored_model(content["model"])
        if "cubature" in content:
            return _restored_cubature(model, content["floor"], content["cubature"])
        return _restored_lattice(model, content["floor"], content["lattice"])
    except InputError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise InputError(f"{path} is damaged ({error}). Copy it again, or fit again and save that.") from None


def _stored_cubature(posterior: CubaturePosterior) -> dict[str, Any]:
    located, pooled = posterior.located, posterior.located.composite.pooled
    return {
        "bins": pooled.binning.count, "sharp": pooled.binning.sharp, "correlated": pooled.binning.correlated,
        "stand_in": pooled.stand_in and pooled.stand_in._asdict(), "drift": located.drift,
        "modes": [mode._asdict() for mode in located.modes], "centres": [mode._asdict() for mode in posterior.centres],
        "sample": posterior.sample._asdict(),
    }  # fmt: skip


def _restored_cubature(model: Model, floor: float, stored: dict[str, Any]) -> CubaturePosterior:
    sharp, correlated = stored.get("sharp", ()), stored.get("correlated", False)  # Formats 2 and 3 brought these.
    binning = Binning(stored["bins"], tuple(map(tuple, sharp)), correlated)
    pooled = Pooled.of(model, binning, stored["stand_in"] and StandIn(**stored["stand_in"]))
    density, sample = JointDensity(Composite(model, pooled, floor)), Sample(**stored["sample"])
    modes, centres = ([Mode(**mode) for mode in stored[name]] for name in ("modes", "centres"))
    archive.require(all(mode.point.shape == (density.size,) for mode in modes + centres), "modes")
    archive.require(sample.points.shape == (density.size, len(sample.weights)), "points")
    return CubaturePosterior(Located(density, modes, stored["drift"]), centres, sample)


def _stored_lattice(posterior: LatticePosterior) -> dict[str, Any]:
    likelihood, slices = posterior.likelihood, posterior.slices
    stored: dict[str, Any] = {
        "log_lengths": np.array([piece.log_length for piece in slices]),
        "rows": np.array([(piece.first, piece.last) for piece in slices]),
        "terms": np.concatenate([piece.table[piece.first : piece.last] for piece in slices]),
    }
    if isinstance(likelihood, ExpandedLikelihood):
        stored["expansion"] = {"f": likelihood.f, "noise": likelihood.noise, "edf": likelihood.edf}
    if isinstance(likelihood, PropagatedLikelihood):
        earlier = [(value, length, sites._asdict()) for value, length, sites in likelihood.earlier]
        stored["propagation"] = {"start": likelihood.start, "bins": likelihood.bins, "earlier": earlier}
    return stored


def _restored_lattice(model: Model, floor: float, stored: dict[str, Any]) -> LatticePosterior:
    likelihood, slices, done = _restored_likelihood(model, floor, stored), [], 0
    for log_length, (first, last) in zip(stored["log_lengths"].tolist(), stored["rows"].tolist(), strict=True):
        archive.require(0 <= first <= last - STENCIL and last <= NODES and abs(log_length) < 100, "lengths")
        table = np.empty((NODES, 4 * likelihood.shape.size))
        table[first:last], done = stored["terms"][done : done + last - first], done + last - first
        slices.append(Slice(log_length, 0.0, table, first, last))
    return LatticePosterior(model, likelihood, floor, slices)


def _restored_likelihood(model: Model, floor: float, stored: dict[str, Any]) -> Likelihood:
    if not isinstance(family := model.family, ApproximatedFamily):
        return exact_likelihood(model, floor)
    rows = family.working_rows(model)
    if "expansion" in stored:
        return ExpandedLikelihood(model, family, rows, **stored["expansion"], floor=floor)
    state = stored["propagation"]
    likelihood = PropagatedLikelihood(model, family, rows, floor, state["start"], state["bins"])
    likelihood.earlier = [(value, length, Sites(**sites)) for value, length, sites in state["earlier"]]
    shapes = ((s.precisions.shape, s.shifts.shape, (likelihood.size, len(s.noises))) for *_, s in likelihood.earlier)
    archive.require(all(len(set(three)) == 1 for three in shapes), "sites")
    likelihood.stop_learning()
    return likelihood

"""The questions that options ask of any curve, and what --json says of them."""

from typing import Any

import numpy as np

import smoothbands
from smoothbands.base import InputError, check_choice, option
from smoothbands.cli.translation import Given, items, number_or_text
from smoothbands.questions.amplitude import points_for

_FARTHEST_AHEAD = 100


def chosen_points(result: Any, given: Given) -> Any:
    """Those of --at, then those of --ahead; or else None. --ahead alone continues the usual grid."""
    axis, ahead = result._curves.axis, given.get("ahead")
    if not given.get("at") and ahead is None:
        return None
    stated = [number_or_text(item) for item in items(given["at"])]
    at = axis.scaled(stated, "--at") if stated else points_for(result._curves, None)[0]
    if ahead is not None:
        if not 0 < ahead <= _FARTHEST_AHEAD * axis.span:
            raise InputError(
                f"--ahead is {ahead:g}. Give a positive length, up to {_FARTHEST_AHEAD} times the range of x."
            )
        at = np.append(at, result._curves.grid((1.0, 1 + ahead / axis.span), 25).points[1:])
    return axis.positions(at)


def values_text(result: Any, given: Given, band: Any) -> list[str]:
    """The band at each point of --at, and at the end of --ahead."""
    rows = [*range(len(items(given["at"]))), *[-1] * (given["ahead"] is not None)]
    return [f"At {band.describe(row, result._curves.axis)}" for row in rows]


def shape_answers(result: Any, given: Given) -> dict[str, Any]:
    """The answers to the questions that any fitted curve takes."""
    answers, without_intervals = {}, {"rng": given["seed"], "part": given.get("part")}
    shared = without_intervals | {"level": given["level"]}
    between = given["between"] and [number_or_text(end) for end in given["between"]]
    for name in ("dip", "peak", "monotone", "optima_count"):
        if given[name]:
            if given["prominence"] is None:
                raise InputError(f"{option(name)} needs --prominence: the smallest change that matters, in y's units.")
            window = between if given[name] is True else [number_or_text(end) for end in given[name]]
            options = without_intervals if name == "monotone" else shared
            answers[name] = getattr(result, name)(prominence=given["prominence"], between=window, **options)
    answers |= {name: getattr(result, name)(between, **shared) for name in ("highest", "lowest") if given[name]}
    if given["crossing"] is not None:
        with_forecast = given.get("ahead") and (None, chosen_points(result, given)[-1])
        answers["crossing"] = result.crossing(given["crossing"], between or with_forecast or None, **shared)
    if given["slopes"]:
        answers["slope_intervals"] = result.slope_intervals(**shared)
    return answers


def band_of(result: Any, given: Given, **prediction: Any) -> Any:
    at, part = chosen_points(result, given), given.get("part")
    if given["band"] is None and at is None:
        return None
    others = ("prediction", "noise", "length") if hasattr(result, "prediction_band") else ()
    kind = check_choice("--band", given["band"] or "pointwise", ("pointwise", "simultaneous", *others))
    if kind not in others:
        options = {"simultaneous": kind == "simultaneous", "derivative": given["derivative"], "rng": given["seed"]}
        return result.amplitude_band(level=given["level"], at=at, part=part, **options)
    if given["derivative"] or part:
        raise InputError(f"A {kind} band has no derivative or part. Leave out --{'part' if part else 'derivative'}.")
    return getattr(result, f"{kind}_band")(level=given["level"], at=at, **(prediction if kind == "prediction" else {}))


def facts_of(result: Any, given: Given, band: Any, answers: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """What --json says of any fitted curve. `names` are its hyperparameters."""
    bands = result.smoothness_bands(level=given["level"], by=given["bands_by"], part=given.get("part"))
    facts = {"n": result.n, "level": bands.level}
    facts |= {name: (posterior := getattr(result, name)) and posterior.to_dict(bands.level) for name in names}
    facts["length_scale"]["modes"] = result.length_scale.modes
    facts["optima"] = {"rough": len(bands.rough_optima), "smooth": len(bands.smooth_optima)}
    facts |= {"rough_optima": bands.rough_optima.to_dict(), "smooth_optima": bands.smooth_optima.to_dict()}
    return facts | answer_facts(band, answers)


def answer_facts(band: Any, answers: dict[str, Any]) -> dict[str, Any]:
    facts: dict[str, Any] = {"version": smoothbands.__version__}
    if band is not None:
        facts["band"] = {"kind": band.kind, "derivative": band.derivative, **band.to_dict()}
    return facts | {name: answer.to_dict() for name, answer in answers.items()}

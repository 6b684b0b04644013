"""Answers as sentences, and the numbers and lists in them."""

import math
from dataclasses import dataclass, field
from typing import Any

from smoothbands.data.axis import number_text


@dataclass(frozen=True, eq=False, repr=False)
class Answer:
    """A result that prints as a sentence."""

    sentence: str = field(kw_only=True)

    def __repr__(self) -> str:
        return self.sentence

    def to_dict(self) -> dict[str, Any]:
        """The result's fields, by name."""
        return {name: value for name, value in vars(self).items() if name != "sentence"}


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


def listed(words: list[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} and {words[-1]}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def probability_text(probability: float) -> str:
    return "under 0.01" if probability < 0.005 else "over 0.99" if probability > 0.995 else f"{probability:.2f}"


def odds_text(log: float) -> str:
    return "over a million to 1" if log > math.log(1e6) else f"{number_text(math.exp(log), 2)} to 1"

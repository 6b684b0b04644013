"""A response that is one of two words, such as alive and dead."""

from collections.abc import Iterable

_NEGATIVES = frozenset(["no", "n", "false", "f", "absent", "negative", "neg", "fail", "failure", "none", "off", "0"])


def word_for_yes(cells: Iterable[str]) -> str | None:
    """The later in the alphabet, unless that is a "no". None unless there are just two words."""
    words = sorted(
        {cell.strip() for cell in cells} - {""},
        key=lambda word: (word.lower() not in _NEGATIVES, word.casefold(), word),
    )
    if len(words) != 2 or any(word[-1:].isdigit() and not word[:1].isalpha() for word in words):
        return None
    return words[1]


def note_on_yes(word: str) -> str:
    return f"has two words, of which {word!r} was read as 1."

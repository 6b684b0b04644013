"""Show the user's text as it was typed, in a font that has its letters."""

import warnings
from contextlib import suppress
from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.ft2font import FT2Font


def as_typed(text: str) -> dict[str, Any]:
    """Properties for a Matplotlib `Text`."""
    style: dict[str, Any] = {"parse_math": False, "usetex": False}
    if not text.isascii():
        usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
        if missing := frozenset(c for c in text if c.isprintable() and not usual.get_char_index(ord(c))):
            style["fontfamily"] = [*rcParams["font.family"], *_families_with(missing)]
    return style


@cache
def _families_with(letters: frozenset[str]) -> list[str]:
    families, known = [], {entry.fname for entry in font_manager.fontManager.ttflist}
    for path in sorted(font_manager.findSystemFonts(), key=lambda path: ("Regular" not in path, path)):
        with suppress(OSError, RuntimeError, NotImplementedError):  # Some installed fonts cannot be used.
            font = FT2Font(path)
            if font.scalable and (found := {letter for letter in letters if font.get_char_index(ord(letter))}):
                if path not in known:
                    font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                if not (letters := letters - found):
                    return families
    _say_so()
    # Matplotlib would say it again for each letter, each time that it draws.
    warnings.filterwarnings("ignore", rf"Glyph ({'|'.join(str(ord(letter)) for letter in letters)}) ")
    return families


@cache
def _say_so() -> None:
    message = "No installed font has some letters of a label, so they show as boxes. Install one, such as Noto Sans."
    warnings.warn(message, stacklevel=1)

"""Finds fonts for names that Matplotlib's own cannot draw, such as Japanese ones."""

import logging
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)


@cache
def _characters(path: str) -> Collection[int]:
    from matplotlib.ft2font import FT2Font

    with suppress(OSError, RuntimeError):
        font = FT2Font(path)
        # Apple's Last Resort font, which Matplotlib ships too, has a placeholder for everything.
        if font.scalable and "lastresort" not in font.family_name.replace(" ", "").lower():
            return frozenset(font.get_charmap())
    return ()


def _lacking(text: str) -> list[str]:
    """The characters that the default font does not have."""
    from matplotlib.font_manager import FontProperties, findfont

    unusual = [character for character in text if not character.isascii()]
    return [each for each in unusual if ord(each) not in _characters(findfont(FontProperties()))]


@cache
def _font_files() -> list[str]:
    """Matplotlib's own list lacks the fonts that were installed after its first use."""
    from matplotlib.font_manager import findSystemFonts, fontManager

    files = {*findSystemFonts(), *(font.fname for font in fontManager.ttflist)}
    return sorted(files, key=lambda path: ("regular" not in path.lower(), path))


@cache
def _family_in(path: str) -> str:
    from matplotlib.font_manager import fontManager, get_font

    fontManager.addfont(path)
    return get_font(path).family_name


@cache
def _family_with(character: str) -> str | None:
    files = (path for path in _font_files() if ord(character) in _characters(path))
    return next(map(_family_in, files), None)


@cache
def _say_once() -> None:
    logger.warning(
        "No installed font has some characters of these names, so plots show their codes. "
        "To see them, install one that does, such as Noto Sans CJK for Japanese."
    )


def drawable(text: str) -> str:
    """`text`, with the code in place of each character that no installed font has."""
    missing = {each for each in _lacking(text) if _family_with(each) is None}
    if missing:
        _say_once()
    return "".join(ascii(each)[1:-1] if each in missing else each for each in text)


def with_fonts(figure: "Figure") -> "Figure":
    """Give each text of `figure` the further fonts that it needs."""
    from matplotlib.text import Text

    for text in figure.findobj(Text):
        if families := [*filter(None, map(_family_with, _lacking(text.get_text())))]:
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))
    return figure

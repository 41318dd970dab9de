"""A state's text as a picture, for the libraries that ask every environment for frames."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FRAME = 640, 480  # A video needs one size for all its frames.
_MARGIN, _FONT_SIZE = 12, 16
_MOST_LINES, _MOST_COLUMNS = 120, 260  # More could not be read at this size.


@cache
def _font() -> Any:
    from matplotlib import get_data_path
    from PIL import ImageFont

    return ImageFont.truetype(Path(get_data_path(), "fonts/ttf/DejaVuSansMono.ttf"), _FONT_SIZE)


def frame(text: str) -> NDArray[np.uint8]:
    """Black on white, shrunk if it does not fit."""
    from PIL import Image, ImageDraw

    text = "\n".join(line[:_MOST_COLUMNS] for line in text.splitlines()[:_MOST_LINES])
    corner, font = (_MARGIN, _MARGIN), _font()
    extent = ImageDraw.Draw(Image.new("RGB", (1, 1))).textbbox(corner, text, font)[2:]
    scale = max(1, *((used + _MARGIN) / room for used, room in zip(extent, _FRAME, strict=True)))
    image = Image.new("RGB", (round(_FRAME[0] * scale), round(_FRAME[1] * scale)), "white")
    ImageDraw.Draw(image).text(corner, text, "black", font)
    return np.array(image.resize(_FRAME))

"""The base of the objects whose parts make sense only together."""

import copy
from typing import Self


class CopiedWhole:
    """`copy.copy` is a deep copy. A shallow one would share half of an episode with its source."""

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

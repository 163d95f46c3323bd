"""Region signals from a table, whichever way round it is and however its regions are named."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from clinfer.arrays import Array
from clinfer.errors import Unjudgeable
from clinfer.formats.matrix import Matrix
from clinfer.tasks.fmri import atlas
from clinfer.tasks.fmri.series import MOST_EMPTY_REGIONS

# Room for a time, an identifier and the background. AAL2, which shares most names, has 14 others.
MOST_OTHER_COLUMNS = 4
_NUMBERED = re.compile(r"([a-z]*)(\d{1,6})")


def _key(name: str) -> str:
    """A name in any case and punctuation. The atlas itself spells "Cerebelum" with one l."""
    plain = re.sub(r"[^a-z\d]", "", name.lower().removesuffix(".0"))
    return plain.replace("cerebellum", "cerebelum")


_BY_NAME = {_key(name): region for region, name in enumerate(atlas.NAMES)}
_BY_CODE = {code: region for region, code in enumerate(atlas.CODES)}


def region_signals(table: Matrix) -> Array:
    """(frames, regions) in the atlas's order. A region that the table lacks is all zeros."""
    ways = (table, table.transposed())
    has_named_rows = any(_key(name) in _BY_NAME for name in table.row_names or ())
    for matrix in ways[1:] if has_named_rows else ways:
        if regions := _regions_of_columns(matrix):
            break
    else:
        raise Unjudgeable(
            "other-atlas",
            f"This table does not hold the {atlas.REGIONS} regions of the AAL atlas (the first "
            "version, not AAL2 or AAL3). Send one column for each region, in the atlas's order "
            "or under AAL's names or codes, and one row for each frame.",
        )
    if len(regions) < atlas.REGIONS and any(map(_may_be_a_region, matrix.text_columns)):
        raise Unjudgeable(
            "text-in-region", "A region's column holds text. Send plain numbers, with no units."
        )
    if len(set(regions.values())) < len(regions):
        raise Unjudgeable("repeated-region", "A region has two columns. Remove one of them.")
    values = matrix.values[:, list(regions)]
    if values.shape[0] == values.shape[1] and np.allclose(values, values.T, equal_nan=True):
        raise Unjudgeable(
            "not-time-series",
            "This is a connectivity matrix. Send the region time series that it was made from.",
        )
    known = np.isfinite(values)
    gaps = ~known & known.any(axis=0)
    if gaps.any():
        raise Unjudgeable(
            "missing-values",
            f"Frame {gaps.any(axis=1).argmax() + 1:,} has an empty or infinite value. Send every "
            "frame, evenly spaced: interpolate those that were censored.",
        )
    signals = np.zeros((len(values), atlas.REGIONS))
    signals[:, list(regions.values())] = np.where(known, values, 0)
    return signals


def _may_be_a_region(name: str) -> bool:
    return _key(name) in _BY_NAME or bool(_NUMBERED.fullmatch(_key(name)))


def _regions_of_columns(matrix: Matrix) -> dict[int, int]:
    """Each region's column and its place in the atlas; nothing if these are not AAL's columns."""
    width = matrix.values.shape[1]
    if matrix.column_names is None:
        return {column: column for column in range(width)} if width == atlas.REGIONS else {}
    keys = [_key(name) for name in matrix.column_names]
    named = {column: _BY_NAME[key] for column, key in enumerate(keys) if key in _BY_NAME}
    regions = named or _numbered(keys)
    enough = len(regions) >= atlas.REGIONS - MOST_EMPTY_REGIONS
    return regions if enough and width - len(regions) <= MOST_OTHER_COLUMNS else {}


def _numbered(keys: Sequence[str]) -> dict[int, int]:
    """For names such as 2001, Mean_2001, ROI_1 or V1: AAL's codes, or a count from 0 or 1."""
    matches = {column: m for column, key in enumerate(keys) if (m := _NUMBERED.fullmatch(key))}
    if not matches:
        return {}
    ((prefix, _),) = Counter(match[1] for match in matches.values()).most_common(1)
    numbers = {column: int(match[2]) for column, match in matches.items() if match[1] == prefix}
    if set(numbers.values()) == set(range(atlas.REGIONS)):
        return numbers
    numbers = {column: number for column, number in numbers.items() if number}  # 0 is background
    if all(number in _BY_CODE for number in numbers.values()):
        return {column: _BY_CODE[number] for column, number in numbers.items()}
    if max(numbers.values()) == atlas.REGIONS:
        return {column: number - 1 for column, number in numbers.items()}
    return {}

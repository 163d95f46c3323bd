"""Brings one slice into the training space, or refuses it. Training calls this too."""

from dataclasses import dataclass

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.mri.alignment import Aligner
from clinfer.tasks.mri.atlas import Atlas, resample, without_scalp
from clinfer.tasks.mri.checks import (
    check_anatomy,
    check_fit,
    check_picture,
    check_quality,
    not_a_brain_slice,
)
from clinfer.tasks.mri.head import find_head
from clinfer.tasks.mri.intensity import with_standard_levels, without_shading


@dataclass(frozen=True)
class Prepared:
    picture: Array  # uint8 on the atlas grid: forehead down, no skull, standard grey levels
    height: float


class Preparer:
    def __init__(self, atlas: Atlas) -> None:
        self.atlas = atlas
        self.aligner = Aligner(atlas)

    def prepare(self, picture: Array) -> Prepared:
        """From a grey picture with roughly square pixels, turned any way, with or without skull."""
        head = find_head(_one_way_up(picture))
        if head is None:
            raise not_a_brain_slice()
        fit = self.aligner.align(head.clipped, head.ellipse)
        check_fit(fit)
        level = self.atlas.level(fit.height)
        even = without_shading(resample(head.picture, fit.pose, cv2.INTER_CUBIC), level)
        check_anatomy(even, level, fit)
        check_picture(head, fit)
        prepared = with_standard_levels(without_scalp(even, level), level)
        check_quality(prepared, level)
        return Prepared(prepared, fit.height)


def _one_way_up(picture: Array) -> Array:
    """The same array for a picture and its half turn, so that not even rounding parts them."""
    turned = picture[::-1, ::-1]
    first_difference = np.unravel_index((picture != turned).argmax(), picture.shape)
    return picture if picture[first_difference] <= turned[first_difference] else turned

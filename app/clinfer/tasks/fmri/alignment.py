"""Tells whether a run is in MNI space, from where its brain lies.

The header alone cannot tell: ANTs labels its MNI files "scanner", and nibabel any file "aligned".
"""

from functools import cache
from itertools import islice

import numpy as np

from clinfer.arrays import Array
from clinfer.errors import Unjudgeable
from clinfer.formats.nifti import Nifti
from clinfer.tasks.fmri import atlas

ROUTE = (
    "Normalise it first, for example with fMRIPrep, and send the file named "
    "*_space-MNI152*_desc-preproc_bold.nii.gz."
)

_FRAMES = 12
_LEAST_FIT = 0.6  # the correlation of the run's foreground with the atlas's brain

# A rival placement fits better than the atlas's once the brain is over halfway towards it.
_RIVAL_SHIFT_MM = 14
_RIVAL_TURNS_DEGREES = (22, 90, 180)
_RIVAL_SCALE = 0.78  # real brains are smaller than the template
_RIVAL_MARGIN = 0.03  # signal dropout alone lets a rival win by less
_RAMP = (0.25, 0.65)  # from air to brain, as shares of their contrast; scalp is low
_BRAIN_CENTRE_MM = np.array([0, -20, 10])
_PROBES_MM = np.mgrid[-100:100:6, -136:100:6, -80:104:6].reshape(3, -1).T + 0.25
_OBLIQUE_COSINE = 0.9999


def check_header(run: Nifti) -> None:
    """Refuse a run that neither claims MNI space nor lies on a grid that a template could have."""
    if run.space == "unknown":
        raise _not_mni("This run's header does not place it in any space.")
    if run.space == "talairach":
        raise _not_mni("This run is in Talairach space, not MNI space.")
    oblique = np.abs(run.affine[:3, :3] / run.voxel_mm).max(axis=0).min() < _OBLIQUE_COSINE
    if run.space == "aligned" and oblique:
        raise _not_mni(
            "This run seems to be in scanner space: its grid is oblique, and its sform_code does "
            "not say MNI space (4)."
        )
    if run.space == "scanner" and (oblique or not _starts_on_round_coordinates(run)):
        raise _not_mni("This run is in scanner space, not MNI space.")


def _starts_on_round_coordinates(run: Nifti) -> bool:
    """Templates' grids start on whole or half millimetres; a scanner's start anywhere."""
    ends = np.array([[0, 0, 0, 1], [*np.subtract(run.shape, 1), 1]]) @ run.affine[:3].T
    return bool((np.abs(2 * ends - np.rint(2 * ends)).min(axis=0) < 0.01).all())


def check_outline(run: Nifti) -> None:
    """Refuse unless the first frames show a brain where the atlas has it.

    A raw run shows its brain by brightness, and a cleaned one only by variation.
    """
    inverse = np.linalg.inv(run.affine)
    index = np.rint(_PROBES_MM @ inverse[:3, :3].T + inverse[:3, 3]).astype(np.intp)
    in_view = np.asarray(((index >= 0) & (index < run.shape)).all(axis=1))
    voxels = np.ravel_multi_index(tuple(index[in_view].T), run.shape, order="F")
    frames = islice(run.stored_frames(), _FRAMES)
    samples = np.array([run.scaled(frame[voxels]) for frame in frames], np.float64)
    pictures = (samples.mean(axis=0), samples.std(axis=0))
    fits = max((_fits(picture, in_view) for picture in pictures), key=np.max)
    if fits[0] < _LEAST_FIT or fits.max() > fits[0] + _RIVAL_MARGIN:
        raise _not_mni(
            "This run shows no brain where MNI space has it: it is in scanner space or another "
            "space, or holds only part of a brain."
        )


def _fits(picture: Array, in_view: Array) -> Array:
    """The foreground's correlation with the brain in its place, then with each rival."""
    brains = _brains()
    inside = brains[0][in_view] > 0
    if inside.all() or not inside.any():
        return np.zeros(len(brains))
    background, brain = np.quantile(picture[~inside], 0.25), np.median(picture[inside])
    if brain <= background:
        return np.zeros(len(brains))
    foreground = np.zeros(len(_PROBES_MM), np.float32)
    foreground[in_view] = np.interp((picture - background) / (brain - background), _RAMP, (0, 1))
    foreground -= foreground.mean()
    fits: Array = brains @ foreground / np.linalg.norm(foreground)
    return fits


@cache
def _brains() -> Array:
    """The brain's mask at the probes, centred and of unit length: in place, then displaced."""
    about_centre = _PROBES_MM - _BRAIN_CENTRE_MM
    placements = [about_centre, about_centre / _RIVAL_SCALE]
    for axis in np.r_[np.eye(3), -np.eye(3)]:
        placements.append(about_centre + _RIVAL_SHIFT_MM * axis)
        placements += [_turned(about_centre, axis, turn) for turn in _RIVAL_TURNS_DEGREES]
    masks = np.array([atlas.labels_at(p + _BRAIN_CENTRE_MM) > 0 for p in placements], np.float32)
    masks -= masks.mean(axis=1, keepdims=True)
    masks /= np.linalg.norm(masks, axis=1, keepdims=True)
    return masks


def _turned(points: Array, axis: Array, degrees: float) -> Array:
    along = np.outer(points @ axis, axis)
    angle = np.radians(degrees)
    turned: Array = (
        along + (points - along) * np.cos(angle) + np.cross(axis, points) * np.sin(angle)
    )
    return turned


def _not_mni(cause: str) -> Unjudgeable:
    return Unjudgeable("not-mni-space", f"{cause} {ROUTE}")

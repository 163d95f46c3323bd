"""Generated runs: region signals, and volumes painted with them."""

import nibabel
import numpy as np

from clinfer.tasks.fmri import atlas
from clinfer.tasks.fmri.example import generated_signals

TR = 2.0


def signals(seed=0, frames=90):
    return generated_signals(np.random.default_rng(seed), frames)


def grid(millimetres):
    """The usual MNI box, from right to left."""
    affine = np.diag([-millimetres, millimetres, millimetres, 1.0])
    affine[:3, 3] = 90, -126, -72
    return tuple(int(length // millimetres) + 1 for length in (180, 216, 180)), affine


def painted(values, millimetres=6):
    """Voxels (i, j, k, frames) and their affine. The rest of the brain has the regions' mean."""
    shape, affine = grid(millimetres)
    palette = np.vstack([np.zeros(len(values)), values.T, values.mean(axis=1)]).astype(np.float32)
    return palette[atlas.labels_on_grid(shape, affine).reshape(shape, order="F")], affine


def image(voxels, affine, tr=TR, unit="sec", code=4, kind=nibabel.Nifti1Image):
    result = kind(voxels, affine)
    result.set_sform(affine, code)
    result.header.set_xyzt_units("mm", unit)
    result.header["pixdim"][4] = tr
    return result


def nifti(*arguments, **options):
    return image(*arguments, **options).to_bytes()


def table(values, header=None, separator=","):
    rows = [header] if header is not None else []
    rows += [[f"{value:.9g}" for value in row] for row in values]
    return "\n".join(separator.join(map(str, row)) for row in rows).encode()

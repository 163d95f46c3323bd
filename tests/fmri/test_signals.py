"""The atlas, the cleaning and the wavelets."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, ndimage, signal

from clinfer.tasks.fmri import atlas, wavelets
from clinfer.tasks.fmri.classifiers import region_tokens, steps_of
from clinfer.tasks.fmri.series import Series, clean
from tests.fmri.runs import TR, signals


def test_the_centres_are_those_of_the_image():
    image = nibabel.load(Path(atlas.__file__).with_name("aal") / "aal.nii.gz")
    labels = np.asarray(image.dataobj)
    centres = ndimage.center_of_mass(labels > 0, labels, range(1, 117))
    np.testing.assert_allclose(atlas.CENTRES_MM, centres + image.affine[:3, 3], atol=0.501)
    assert all(
        (x < 0) == name.endswith("_L")
        for name, x in zip(atlas.NAMES[:108], atlas.CENTRES_MM[:, 0], strict=False)
    )


@given(tr=st.floats(0.4, 5), seconds=st.integers(125, 500), seed=st.integers(0, 99))
def test_cleaning_twice_changes_nothing(tr, seconds, seed):
    once = clean(Series(signals(seed, int(seconds / tr)), tr))
    np.testing.assert_allclose(clean(once).signals, once.signals, atol=1e-8)
    np.testing.assert_allclose(once.signals.std(axis=0), 1)


def test_cleaning_removes_drift_fast_noise_and_the_global_signal():
    random = np.random.default_rng(1)
    wanted = clean(Series(signals(frames=300), TR)).signals
    seconds = np.arange(300)[:, None] * TR
    nuisances = [seconds / 100, (seconds / 200) ** 2, 3 * np.cos(2 * np.pi * 0.18 * (seconds + 1))]
    dirty = wanted + 500 + sum(nuisance * random.normal(size=116) for nuisance in nuisances)
    dirty += 4 * random.normal(size=(300, 1))
    found = clean(Series(dirty, TR)).signals
    assert (found * wanted).mean(axis=0).min() > 0.93


@pytest.mark.parametrize("scale", [1e-200, 1e-3, 1e200])
def test_each_regions_units_do_not_matter(scale):
    rescaled = signals() * np.random.default_rng(0).uniform(0.1, 10, 116) * scale
    expected = clean(Series(signals(), TR)).signals
    np.testing.assert_allclose(clean(Series(rescaled, TR)).signals, expected, atol=1e-8)


def test_the_transform_is_pywavelets_morlet():
    series = clean(Series(signals(frames=1200), 1.0))
    ours = wavelets.morlet(series)[:, :, 0]
    wavelet = f"cmor{2 * (wavelets.CYCLES / (2 * np.pi)) ** 2:.6f}-1.0"
    theirs, _ = pywt.cwt(series.signals[:, 0], 1 / wavelets.LEVELS_HZ, wavelet)
    for found, expected in zip(ours[20:-20].T, theirs[:, 2::5][:, 20:-20], strict=True):
        assert abs(np.corrcoef(found, expected)[0, 1]) > 0.99


def test_the_tr_does_not_change_the_connections():
    slow = clean(Series(signals(frames=150), TR))
    fast = clean(Series(signal.resample(slow.signals, 400), 0.75))
    first, second = (wavelets.correlation(wavelets.morlet(s))[atlas.PAIRS] for s in (slow, fast))
    assert np.corrcoef(first, second)[0, 1] > 0.995


def test_the_tangent_is_the_whitened_matrix_logarithm():
    run, reference = (
        wavelets.shrunk(wavelets.correlation(wavelets.morlet(clean(Series(signals(s), TR)))), 0.5)
        for s in (0, 1)
    )
    whitener = linalg.inv(linalg.sqrtm(reference))
    expected = linalg.logm(whitener @ run @ whitener)[atlas.PAIRS]
    np.testing.assert_allclose(wavelets.tangent(run, whitener), expected, atol=1e-6)


def test_tokens_are_the_projected_cross_power():
    coefficients = wavelets.morlet(clean(Series(signals(), TR)))
    components = np.random.default_rng(0).normal(size=(4, 116, 3))
    step = coefficients[steps_of(coefficients)[2]]
    cross_power = np.einsum("tlr,tlp->rlp", step, step.conj()).real / len(step)
    found = region_tokens(coefficients, components, np.zeros((116, 3)))[2]
    np.testing.assert_allclose(found, np.tensordot(cross_power, components, 2), atol=1e-4)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinfer.errors import Unjudgeable
from clinfer.tasks.ecg import gabor
from clinfer.tasks.ecg.checks import check_leads
from clinfer.tasks.ecg.features import features_of
from clinfer.tasks.ecg.leads import SAMPLES, Leads
from tests.ecg.made_up import as_shown, ecg

LAYOUTS = st.sampled_from([(4, (1,)), (4, ()), (4, (1, 6, 10)), (2, ()), (2, (1,)), (1, ())])
TIMES = np.arange(SAMPLES, dtype=np.float32)


@given(st.integers(0, 999), st.integers(50, 190), LAYOUTS, st.booleans())
def test_every_layout_gives_the_rate_and_the_beat(seed, rate, layout, simultaneous):
    millivolts = ecg(seed, rate)
    features = features_of(as_shown(millivolts, *layout, simultaneous))
    assert features.heart_rate == pytest.approx(rate, rel=0.04)
    whole = features_of(Leads(millivolts)).beat
    assert np.corrcoef(features.beat.ravel(), whole.ravel())[0, 1] > 0.8
    assert check_leads(features) == []


def test_offsets_and_wander_do_not_move_the_beat():
    moved = ecg() + np.arange(12, dtype=np.float32)[:, None] + 0.4 * np.sin(TIMES / 150)
    beats = [features_of(as_shown(millivolts)).beat for millivolts in (ecg(), moved)]
    assert np.abs(beats[0] - beats[1]).max() < 0.15


def test_an_artefact_in_one_lead_is_no_beat():
    millivolts = ecg(rate=50)
    between = int(millivolts[1, 300:500].argmax()) + 360
    millivolts[8, between : between + 3] += 5
    assert features_of(Leads(millivolts)).heart_rate == pytest.approx(50, abs=1.5)


def test_an_ectopic_beat_counts_in_the_rate_but_not_in_the_typical_beat():
    millivolts = ecg(rate=50)
    between = int(millivolts[1, 300:500].argmax()) + 360
    ectopic = millivolts - 2 * np.exp(-0.5 * ((TIMES - between) / 2.5) ** 2)
    plain, found = features_of(Leads(millivolts)), features_of(Leads(ectopic))
    assert found.strip[1].sum() == plain.strip[1].sum() + 1
    assert np.abs(found.beat - plain.beat).max() < 0.06


@pytest.mark.parametrize("absent", [0, np.nan])
def test_two_leads_may_be_missing_but_not_three(absent):
    millivolts = ecg()
    millivolts[[7, 8]] = absent
    assert len(check_leads(features_of(Leads(millivolts)))) == 2
    millivolts[9] = absent
    with pytest.raises(Unjudgeable, match="V2, V3, V4"):
        check_leads(features_of(Leads(millivolts)))


@pytest.mark.parametrize(
    ("millivolts", "cause"),
    [
        (np.random.default_rng(0).normal(size=(12, SAMPLES)), "no-heartbeats"),
        (np.random.default_rng(0).normal(size=(12, SAMPLES)).cumsum(axis=1) / 9, "no-heartbeats"),
        (np.tile(np.sin(TIMES / 3), (12, 1)), "no-heartbeats"),
        (np.zeros((12, SAMPLES)), "missing-leads"),
        (np.full((12, SAMPLES), np.nan), "missing-leads"),
        (np.where(TIMES < 90, ecg(rate=60), np.nan), "too-few-beats"),
        (ecg() * 10, "implausible-voltage"),
    ],
    ids=["noise", "drift", "sine", "flat", "nothing", "one beat", "wrong unit"],
)
def test_what_is_no_heartbeat_is_refused(millivolts, cause):
    with pytest.raises(Unjudgeable) as refusal:
        check_leads(features_of(Leads(millivolts.astype(np.float32))))
    assert refusal.value.cause == cause


def test_the_papers_denoising_removes_noise():
    leads = as_shown(ecg())
    clean = gabor.draw_page(leads, features_of(leads).strip[0])
    noisy = clean + np.random.default_rng(0).normal(0, 0.15, clean.shape).astype(np.float32)
    denoised = gabor.denoise(noisy)
    before, after = (np.corrcoef(p.ravel(), clean.ravel())[0, 1] for p in (noisy, denoised))
    assert after > before + 0.05
    assert (denoised.mean(), denoised.std()) == pytest.approx((0, 1), abs=1e-4)


@pytest.mark.parametrize(("wavelength", "upright", "strongest"), [(4, True, 0), (8, False, 6)])
def test_each_gabor_filter_answers_its_own_stripes(wavelength, upright, strongest):
    rows, columns = np.indices((gabor.HEIGHT, gabor.WIDTH), np.float32)
    maps = gabor.gabor_maps(np.sin((columns if upright else rows) * 2 * np.pi / wavelength))
    assert maps[::2].mean(axis=(1, 2)).argmax() == strongest

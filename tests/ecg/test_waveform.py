import numpy as np
import pytest

from clinfer.errors import Unjudgeable
from clinfer.formats.dicom import open_dicom
from clinfer.formats.dicom_waveform import read_waveforms
from clinfer.tasks.ecg.beats import smooth
from clinfer.tasks.ecg.waveform import leads_of
from tests.ecg.made_up import MDC_CODES, as_shown, at_rate, ecg, waveform
from tests.formats.files import waveform_file, waveform_group

TRUE = smooth(ecg(), 0.8)
EIGHT = [0, 1, 6, 7, 8, 9, 10, 11]
SCP_CODES = [code.replace("2:", "5.6.3-9-") for code in MDC_CODES]
CABRERA = TRUE * np.where(np.arange(12) == 3, -1, 1)[:, None]
SAME = {
    "plain": waveform(TRUE),
    "500 Hz": waveform(at_rate(TRUE, 500), rate=500),
    "257 Hz": waveform(at_rate(TRUE, 257), rate=257),
    "mains hum": waveform(
        at_rate(TRUE, 1000) + 0.2 * np.sin(np.arange(10_000) * 2 * np.pi * 0.06), rate=1000
    ),
    "millivolts": waveform(TRUE, unit="mV", step=0.001),
    "SCP-ECG codes": waveform(TRUE, SCP_CODES, scheme="SCPECG"),
    "another order": waveform(TRUE[::-1], MDC_CODES[::-1]),
    "eight leads": waveform(TRUE[EIGHT], [MDC_CODES[lead] for lead in EIGHT]),
    "inverted aVR": waveform(CABRERA, [code.replace("62", "65") for code in MDC_CODES]),
    "a further lead": waveform(np.r_[-TRUE[:1], TRUE], ["2:11", *MDC_CODES]),
    "median beats first": waveform_file(
        waveform_group(-TRUE[:, :120], MDC_CODES, 100, WaveformOriginality="DERIVED"),
        waveform_group(TRUE, MDC_CODES, 100),
    ),
}


def read(data):
    return leads_of(read_waveforms(open_dicom(data)))


@pytest.mark.parametrize("name", SAME)
def test_the_same_leads_however_they_are_stored(name):
    leads, warnings = read(SAME[name])
    assert np.abs(leads.millivolts - TRUE)[:, 5:-5].max() < 0.02
    assert warnings == []


def test_groups_keep_their_places_in_time():
    columns = [
        waveform_group(
            TRUE[3 * n : 3 * n + 3, 250 * n : 250 * n + 250],
            MDC_CODES[3 * n : 3 * n + 3],
            100,
            MultiplexGroupTimeOffset=2500 * n,
        )
        for n in range(4)
    ]
    leads, _ = read(waveform_file(*columns, waveform_group(TRUE[1:2], ["2:2"], 100)))
    assert np.allclose(leads.millivolts, as_shown(TRUE).millivolts, atol=0.01, equal_nan=True)


def test_a_long_recording_is_cut_with_a_warning():
    leads, warnings = read(waveform(np.c_[TRUE, -TRUE]))
    assert np.allclose(leads.millivolts, TRUE, atol=0.01)
    assert warnings == ["Only the first 10 seconds were read."]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (waveform(TRUE, scheme="99LOCAL"), "not-an-ecg"),
        (waveform(TRUE, rate=50), "unsupported-rate"),
        (waveform(TRUE[[1, 0, *range(2, 12)]]), "inconsistent-leads"),
    ],
    ids=["unknown codes", "slow", "mislabelled"],
)
def test_refusals(data, cause):
    with pytest.raises(Unjudgeable) as refusal:
        read(data)
    assert refusal.value.cause == cause

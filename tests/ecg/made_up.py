"""Generated ECGs: as DICOM waveforms, as pages, and as data sets in the publishers' layouts."""

import numpy as np
import pandas as pd

from clinfer.tasks.ecg.leads import LEAD_NAMES, RATE_HZ, SAMPLES, Leads
from clinfer_training.ecg.render import Style, render_page, synthetic_ecg
from tests.formats.files import saved, waveform_file, waveform_group

MDC_CODES = [f"2:{number}" for number in (1, 2, 61, 62, 63, 64, 3, 4, 5, 6, 7, 8)]
PUBLISHED_FOLDERS = {
    "Normal Person ECG Images (284x12=3408)": "normal",
    "ECG Images of Myocardial Infarction Patients (240x12=2880)": "myocardial_infarction",
    "ECG Images of Patient that have History of MI (172x12=2064)": "history_of_mi",
    "ECG Images of Patient that have abnormal heartbeat (233x12=2796)": "abnormal_heartbeat",
}
STATEMENTS = {"NORM": "NORM", "IMI": "MI", "NDT": "STTC", "CLBBB": "CD", "LVH": "HYP", "AFIB": ""}


def ecg(seed=0, rate=72):
    return synthetic_ecg(np.random.default_rng(seed), rate)


def as_shown(millivolts, columns=4, strips=(1,), simultaneous=False):
    """The parts that a page of this many columns shows."""
    shown, width = np.full_like(millivolts, np.nan), SAMPLES // columns
    for lead in range(len(LEAD_NAMES)):
        start = lead // (len(LEAD_NAMES) // columns) * width
        source = 0 if simultaneous else start
        shown[lead, start : start + width] = millivolts[lead, source : source + width]
    shown[list(strips)] = millivolts[list(strips)]
    return Leads(shown)


def at_rate(millivolts, rate):
    """Band-limited resampling."""
    return np.fft.irfft(np.fft.rfft(millivolts), SAMPLES * rate // RATE_HZ) * rate / RATE_HZ


def waveform(millivolts, codes=MDC_CODES, rate=RATE_HZ, **options):
    return waveform_file(waveform_group(millivolts, codes, rate, **options))


def page(millivolts, **style):
    return render_page(millivolts, Style(**{"px_per_mm": 5} | style)).rgb


def write_pages(root, per_class=3):
    for label, folder in enumerate(PUBLISHED_FOLDERS):
        (root / folder).mkdir(parents=True)
        for number in range(per_class):
            rgb = page(ecg(10 * label + number, 55 + 17 * label + 4 * number))
            (root / folder / f"ECG ({number}).jpg").write_bytes(saved(rgb, "JPEG", quality=90))
    return root


def write_ptbxl(root):
    (root / "records100").mkdir(parents=True)
    rows = []
    for number, code in enumerate(list(STATEMENTS) * 3):
        name = f"records100/{number:05d}_lr"
        steps = np.rint(ecg(number, 60 + 3 * number) * 1000).astype("<i2")
        (root / f"{name}.dat").write_bytes(steps.T.tobytes())
        signals = [f"x.dat 16 1000.0(0)/mV 16 0 0 0 0 {lead.upper()}" for lead in LEAD_NAMES]
        (root / f"{name}.hea").write_text("\n".join(["x 12 100 1000", *signals]))
        rows.append(
            {
                "patient_id": float(number),
                "age": 40 + 2 * number,
                "sex": number % 2,
                "scp_codes": str({code: 100.0}),
                "infarction_stadium1": "unknown",
                "infarction_stadium2": None,
                "strat_fold": (1, 9, 10)[number // len(STATEMENTS)],
                "filename_lr": name,
            }
        )
    pd.DataFrame(rows).to_csv(root / "ptbxl_database.csv")
    pd.Series(STATEMENTS, name="diagnostic_class").to_csv(root / "scp_statements.csv")
    return root

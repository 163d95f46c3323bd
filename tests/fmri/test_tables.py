import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from clinfer.tasks.fmri import atlas
from clinfer.tasks.fmri.series import Series, clean
from tests.fmri.runs import TR, signals, table

VALUES = signals()
SHUFFLED = np.random.default_rng(0).permutation(116)
NAMES, CODES = np.array(atlas.NAMES), np.array(atlas.CODES)
BACKGROUND = np.column_stack([VALUES.mean(axis=1), VALUES])


def afni():
    header = ["File", "Sub-brick", *(f"Mean_{code}  " for code in CODES)]
    rows = [["run.nii", f"{at}[?]", *map(str, row)] for at, row in enumerate(VALUES)]
    return "\n".join("\t".join(row) for row in [header, *rows]).encode()


SAME = {
    "ABIDE": table(VALUES, [f"#{code}" for code in CODES], "\t"),
    "3dROIstats": afni(),
    "names in another order": table(VALUES[:, SHUFFLED], NAMES[SHUFFLED]),
    "codes in another order": table(VALUES[:, SHUFFLED], CODES[SHUFFLED]),
    "names as typed": table(
        VALUES, [n.upper().replace("_", " ").replace("BELUM", "BELLUM") for n in NAMES]
    ),
    "counted from 1": table(VALUES[:, SHUFFLED], [f"ROI_{at + 1}" for at in SHUFFLED]),
    "background by number": table(BACKGROUND, range(117)),
    "background by name": table(BACKGROUND, ["Background", *NAMES]),
    "pandas": pd.DataFrame(VALUES).to_csv().encode(),
    "pandas, saved twice": pd.DataFrame(VALUES).reset_index(names="Unnamed: 0").to_csv().encode(),
    "time first": table(np.column_stack([np.arange(90) * TR, VALUES])),
    "regions in rows": table(VALUES.T),
    "named rows": pd.DataFrame(VALUES.T, NAMES).iloc[SHUFFLED].to_csv().encode(),
    "pandas, regions in rows": pd.DataFrame(VALUES.T).to_csv().encode(),
    "z-scored": table((VALUES - VALUES.mean(axis=0)) / VALUES.std(axis=0)),
}


@pytest.mark.parametrize("data", SAME.values(), ids=SAME)
def test_the_same_run_in_another_table(risk, data):
    assert risk(data, tr=TR) == pytest.approx(risk(table(VALUES), tr=TR), abs=1e-4)


def test_named_rows_are_found_when_there_are_116_frames(risk):
    values = signals(frames=116)
    saved = pd.DataFrame(values.T, NAMES).to_csv().encode()
    assert risk(saved, tr=TR) == pytest.approx(risk(table(values), tr=TR), abs=1e-4)


@pytest.mark.parametrize("model", ["default", "paper"])
def test_an_empty_region_is_named_and_weighs_nothing(ask, model):
    def with_vermis(value):
        return table(np.where(NAMES == "Vermis_9", value, VALUES))

    absent = table(VALUES[:, NAMES != "Vermis_9"], NAMES[NAMES != "Vermis_9"])
    files = (absent, with_vermis(0), with_vermis(7.3), with_vermis(np.nan))
    first, *others = (ask(data, model, tr=TR, explain=True) for data in files)
    assert (first.regions, first.warnings) == (115, ["These regions hold no signal: Vermis_9."])
    assert "Vermis_9" not in first.explanation.model_dump_json()
    assert all(other.probabilities == pytest.approx(first.probabilities) for other in others)


def picture():
    buffer = io.BytesIO()
    Image.new("L", (64, 64)).save(buffer, "PNG")
    return buffer.getvalue()


def with_gap():
    values = VALUES.copy()
    values[40] = np.nan
    return table(values)


AAL2 = [f"{name}_2" if "Frontal_Sup" in name else name for name in NAMES]
REFUSED = {
    "AAL's 90 cerebral regions": (table(VALUES[:, :90]), "other-atlas"),
    "200 regions": (table(np.hstack([VALUES, VALUES[:, :84]])), "other-atlas"),
    "111 numbered regions": (table(VALUES[:, :111], range(1, 112)), "other-atlas"),
    "other names": (table(VALUES, [f"7Networks_LH_Vis_{at}" for at in range(116)]), "other-atlas"),
    "AAL2": (table(VALUES, AAL2), "other-atlas"),
    "units in a column": (table(VALUES, NAMES).replace(b"\n", b"\n$"), "text-in-region"),
    "a region twice": (table(BACKGROUND, [NAMES[0], *NAMES]), "repeated-region"),
    "shuffled without names": (table(VALUES[:, SHUFFLED]), "unlike-a-brain"),
    "sorted without names": (table(VALUES[:, NAMES.argsort()]), "unlike-a-brain"),
    "noise": (table(np.random.default_rng(0).normal(size=(150, 116))), "unlike-a-brain"),
    "one signal everywhere": (table(np.tile(VALUES[:, :1], 116)), "empty-regions"),
    "correlations": (table(np.corrcoef(VALUES.T)), "not-time-series"),
    "a censored frame": (with_gap(), "missing-values"),
    "16 empty regions": (table(VALUES * (np.arange(116) < 100)), "empty-regions"),
    "zeros": (table(0 * VALUES), "empty-regions"),
    "118 seconds": (table(VALUES[:59]), "run-too-short"),
    "a picture": (picture(), "not-an-fmri-run"),
    "JSON": (b'{"symptoms": ["cough"]}', "not-a-table"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("data", "expected"), REFUSED.values(), ids=REFUSED)
@pytest.mark.parametrize("model", ["default", "paper"])
def test_refusals(cause, model, data, expected):
    assert cause(data, model=model, tr=TR) == expected


@pytest.mark.parametrize(
    ("tr", "expected"),
    [(None, "missing-tr"), *((tr, "implausible-tr") for tr in (0, -2, 0.002, 8, 2000))],
)
def test_a_table_needs_a_plausible_tr(cause, tr, expected):
    assert cause(table(VALUES), tr=tr) == expected


def test_a_filtered_run_shows_that_its_tr_is_far_too_long(cause):
    filtered = clean(Series(signals(frames=200), 1.0)).signals
    assert cause(table(filtered), tr=3) == "narrow-band"


@pytest.mark.parametrize("model", ["default", "paper", "severity"])
def test_two_minutes_are_answered_with_a_warning(ask, model):
    answer = ask(table(VALUES[:60]), model, tr=TR, explain=True)
    assert "shorter than any in training" in answer.warnings[0]


def test_real_runs_are_answered_and_reordered_ones_refused(ask, cause, abide):
    for values, tr in abide:
        assert ask(table(values), tr=tr).frames == len(values)
        assert cause(table(values[:, NAMES.argsort()]), tr=tr) == "unlike-a-brain"

"""Reads PTB-XL as PhysioNet lays it out, and maps its statements to our classes."""

import ast
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from clinfer.arrays import Array
from clinfer.errors import SetupError
from clinfer.tasks.ecg.classes import CLASSES, INFARCTION, SUPERCLASSES
from clinfer.tasks.ecg.leads import LEAD_NAMES, RATE_HZ, SAMPLES

DATABASE = "ptbxl_database.csv"
STATEMENTS = "scp_statements.csv"
CALIBRATION_FOLD, TEST_FOLD = 9, 10
ACUTE_STAGES = {"Stadium I", "Stadium I-II", "Stadium II"}
OLD_STAGES = {"Stadium II-III", "Stadium III"}
RHYTHM_STATEMENTS = {
    *("AFIB", "AFLT", "STACH", "SVTAC", "PSVT", "SVARR", "BIGU", "TRIGU", "PACE"),
    *("PVC", "PAC", "PRC(S)", "2AVB", "3AVB"),
}


@dataclass(frozen=True)
class Records:
    """One entry a record in every field."""

    millivolts: Array  # (records, 12, SAMPLES)
    people: Array
    folds: Array  # the publishers' ten, which keep each patient in one
    allowed: Array  # (records, classes): the classes that fit; two for an infarction of no stage
    findings: Array  # (records, findings)
    statements: Array  # (records, statements), which the network learns on the side
    age: Array  # years; NaN where unknown
    female: Array

    def __len__(self) -> int:
        return len(self.people)

    @property
    def labels(self) -> Array:
        """One class a record. An infarction of no stated stage counts as an old one."""
        unstaged = self.allowed.sum(axis=1) > 1
        return np.where(unstaged, CLASSES.index("history_of_mi"), self.allowed.argmax(axis=1))

    def select(self, chosen: Array) -> "Records":
        return Records(**{name: values[chosen] for name, values in vars(self).items()})


def find_ptbxl(paths: tuple[Path, ...]) -> Path:
    for path in paths:
        for database in sorted(path.rglob(DATABASE)):
            return database.parent
    raise SetupError(f"Add --data for PTB-XL: the folder with {DATABASE} and records100.")


def read_ptbxl(root: Path, most_per_fold: int | None = None) -> Records:
    try:
        table = pd.read_csv(root / DATABASE)
        table = table.groupby("strat_fold").head(most_per_fold or len(table))
        superclass = pd.read_csv(root / STATEMENTS, index_col=0)["diagnostic_class"]
        codes = [set(ast.literal_eval(text)) for text in table["scp_codes"]]
        superclasses = [set(superclass.reindex(list(own)).dropna()) for own in codes]
        stages = map(set, table[["infarction_stadium1", "infarction_stadium2"]].to_numpy())
        fitting = list(map(fitting_classes, codes, superclasses, stages))
        names = tqdm(table["filename_lr"], "Reading PTB-XL")
        return Records(
            millivolts=np.stack([read_wfdb(root / name) for name in names]),
            people=table["patient_id"].to_numpy(int),
            folds=table["strat_fold"].to_numpy(int),
            allowed=np.array([[name in own for name in CLASSES] for own in fitting]),
            findings=np.c_[
                [[name in own for name in SUPERCLASSES] for own in superclasses],
                ["AFIB" in own for own in codes],
            ],
            statements=np.array([[name in own for name in superclass.index] for own in codes]),
            age=table["age"].clip(upper=90).to_numpy(float),  # later versions write 300 over 89
            female=table["sex"].to_numpy(int) == 1,
        )
    except (OSError, KeyError, ValueError, SyntaxError) as error:
        raise SetupError(f"{root} is not a whole copy of PTB-XL: {error!r}") from None


def fitting_classes(codes: set[str], superclasses: set[str], stages: set[str]) -> list[str]:
    """The first rule that fits wins."""
    if "MI" in superclasses:
        if stages & ACUTE_STAGES:
            return ["myocardial_infarction"]
        return ["history_of_mi"] if stages & OLD_STAGES else INFARCTION
    if codes & RHYTHM_STATEMENTS:
        return ["abnormal_heartbeat"]
    return ["normal"] if superclasses == {"NORM"} else ["other_abnormal"]


def read_wfdb(record: Path) -> Array:
    """A record in PTB-XL's one form: twelve 16-bit leads in one file, ten seconds at 100 Hz."""
    text = record.with_suffix(".hea").read_text(encoding="ascii")
    head, *signals = (line.split() for line in text.splitlines() if line[:1] not in ("", "#"))
    found = (head[1:4], [(fields[1], fields[-1].lower()) for fields in signals])
    if found != (["12", f"{RATE_HZ}", f"{SAMPLES}"], [("16", n.lower()) for n in LEAD_NAMES]):
        raise ValueError(f"{record} is not twelve 16-bit leads of ten seconds at 100 Hz")
    steps_per_mv = np.array([fields[2].partition("(")[0] for fields in signals], np.float32)
    steps = np.fromfile(record.with_suffix(".dat"), "<i2").reshape(SAMPLES, len(LEAD_NAMES))
    millivolts: Array = np.ascontiguousarray((steps / steps_per_mv).T)
    return millivolts

"""Finds the runs under --data, and what ABIDE's phenotype table and the manifest say of each."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from clinfer.errors import SetupError
from clinfer.tasks.batch import key_of
from clinfer_training.tables import read_manifest_rows

DIAGNOSES = ["control", "autism"]
SEVERITIES = ["typical", "mild", "moderate", "severe"]
SEVERITY_FROM = (60, 66, 76)  # the SRS total T score at which each band above `typical` starts

# ABIDE's files hold no TR. These are the sites' published values, by the start of a file's name.
TR_OF_SITE = {
    "caltech": 2.0,
    "cmu_a": 2.0,
    "cmu_b": 1.5,  # often quoted as 2 s, but then its spectra would end at 0.075 Hz, not 0.1
    "kki": 2.5,
    "leuven": 1.667,
    "maxmun": 3.0,
    "nyu": 2.0,
    "ohsu": 2.5,
    "olin": 1.5,
    "pitt": 1.5,
    "sbl": 2.2,
    "sdsu": 2.0,
    "stanford": 2.0,
    "trinity": 2.0,
    "ucla": 3.0,
    "um": 2.0,
    "usm": 2.0,
    "yale": 2.0,
}
MOVED_MM = 0.2  # mean framewise displacement

# Each field, and the columns that may hold it. The first one that is filled counts.
_COLUMNS = {
    "file": ("file", "path", "file_id"),
    "person": ("person", "group", "sub_id", "subject", "participant_id"),
    "label": ("label", "diagnosis"),
    "dx_group": ("dx_group",),
    "tr": ("tr", "tr_s"),
    "srs_t": ("srs_t", "srs_total_t", "srs_t_approx"),
    "site": ("site", "site_id"),
    "age": ("age", "age_at_scan"),
    "sex": ("sex",),
    "mean_fd": ("mean_fd", "func_mean_fd"),
}
_KNOWN_COLUMNS = {key_of(name) for names in _COLUMNS.values() for name in names}
_ENDING = re.compile(r"(_rois_aal|_func_preproc)?\.(1d|csv|tsv|txt|nii)(\.gz)?$", re.IGNORECASE)
_OTHER_DERIVATIVE = re.compile(r"_rois_(?!aal\.)", re.IGNORECASE)
_ABIDE_NAME = re.compile(rf"({'|'.join(TR_OF_SITE)})(_\w)?_\d{{7}}")
_UNKNOWN = ("", "-9999", "na", "n/a", "nan")
_SEXES = {
    "1": "male",
    "m": "male",
    "male": "male",
    "2": "female",
    "f": "female",
    "female": "female",
}

Facts = dict[str, str]


@dataclass(frozen=True)
class RunFile:
    path: Path
    person: str
    label: str
    tr: float | None
    subgroups: dict[str, str]


def find_runs(roots: Sequence[Path], manifest: Path | None, classes: list[str]) -> list[RunFile]:
    """The runs that have one of `classes`: from the tables, or else from their folder's name.

    A root that is a file is the manifest of its folder.
    """
    runs, unlabelled = [], 0
    for root in roots:
        folder, table = (root, manifest) if root.is_dir() else (root.parent, root)
        stated = _read_facts(table) if table else {}
        phenotype_tables = sorted(folder.rglob("Phenotypic*.csv"))
        phenotypes = {n: facts for t in phenotype_tables for n, facts in _read_facts(t).items()}
        tables = {path.resolve() for path in filter(None, (table, *phenotype_tables))}
        for path in sorted(folder.rglob("[!.]*")):
            is_run = _ENDING.search(path.name) and not _OTHER_DERIVATIVE.search(path.name)
            if not is_run or path.resolve() in tables:
                continue
            spellings = (path.absolute(), path.relative_to(folder), Path(path.name))
            names = [_name(spelling.as_posix()) for spelling in spellings]
            facts = phenotypes.get(names[-1], {}) | next(filter(None, map(stated.get, names)), {})
            if label := _label(path, facts, classes):
                runs.append(_run_file(path, label, facts))
            else:
                unlabelled += 1
    if runs and unlabelled:
        tqdm.write(f"Left out {unlabelled:,} files that have no label.")
    if not runs:
        wanted = "`srs_t`, the SRS total T score" if classes == SEVERITIES else "`label`"
        abide = "" if classes == SEVERITIES else "ABIDE's .1D files with its Phenotypic*.csv, or "
        raise SetupError(
            f"Found no labelled fMRI run. Give {abide}folders named {', '.join(classes)}, or a "
            f"--manifest with the columns `file` and {wanted}."
        )
    return runs


def _name(file: str) -> str:
    return _ENDING.sub("", file.replace("\\", "/")).removeprefix("./").lower()


def _read_facts(path: Path) -> dict[str, Facts]:
    """The known fields of each row, by its file's name."""

    table = read_manifest_rows(path, _KNOWN_COLUMNS)
    if not any(key_of(name) in table[0] for name in _COLUMNS["file"]):
        raise SetupError(f"{path} needs a column named `file` or `file_id`.")
    rows: list[Facts] = [{} for _ in table]
    for field, names in _COLUMNS.items():
        for key in filter(table[0].__contains__, map(key_of, names)):
            for facts, cells in zip(rows, table, strict=True):
                if cells[key].lower() not in _UNKNOWN:
                    facts.setdefault(field, cells[key])
    by_name: dict[str, Facts] = {}
    for facts in rows:
        name = _name(facts.get("file", "no_filename"))  # ABIDE's word for a person with no file
        if name != "no_filename" and by_name.setdefault(name, facts) != facts:
            raise SetupError(f"{path} has rows that disagree about {facts['file']}.")
    return by_name


def _label(path: Path, facts: Facts, classes: list[str]) -> str | None:
    label = facts.get("label", "").lower()
    if label and label not in DIAGNOSES + SEVERITIES:
        raise SetupError(f"The label of {path} must be one of {', '.join(classes)}.")
    if label in classes:
        return label
    if classes == SEVERITIES and (score := _number(path, facts, "srs_t")) is not None:
        return SEVERITIES[sum(round(score) >= start for start in SEVERITY_FROM)]
    if classes == DIAGNOSES and (group := _number(path, facts, "dx_group")) is not None:
        if group not in (1, 2):
            raise SetupError(f"DX_GROUP of {path} must be 1 (autism) or 2 (control).")
        return "autism" if group == 1 else "control"
    return path.parent.name.lower() if path.parent.name.lower() in classes else None


def _run_file(path: Path, label: str, facts: Facts) -> RunFile:
    name = _name(path.name)
    tr = _number(path, facts, "tr")
    if tr is None and (abide := _ABIDE_NAME.fullmatch(name)):
        tr = TR_OF_SITE[abide[1]]
    age, motion = _number(path, facts, "age"), _number(path, facts, "mean_fd")
    ages = ("under 12", "12 to 17", "18 and over")
    motions = (f"up to {MOVED_MM} mm", f"over {MOVED_MM} mm")
    bids = re.match(r"sub-[a-z\d]+", name)
    return RunFile(
        path=path,
        person=facts.get("person") or (bids[0] if bids else str(path)),
        label=label,
        tr=tr,
        subgroups={
            "sex": _SEXES.get(facts.get("sex", "").lower(), ""),
            "age": "" if age is None else ages[(age >= 12) + (age >= 18)],
            "head motion": "" if motion is None else motions[motion > MOVED_MM],
            # ABIDE numbers the samples of one institution: UM_1, UM_2.
            "site": re.sub(r"^(LEUVEN|UCLA|UM)_\d$", r"\1", facts.get("site", "")),
        },
    )


def _number(path: Path, facts: Facts, field: str) -> float | None:
    if field not in facts:
        return None
    try:
        number = float(facts[field].replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise SetupError(f"`{field}` of {path} is not a number.")
    return number

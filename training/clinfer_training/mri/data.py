"""Reads class folders, as Kaggle publishes them, and finds out which files are one person's."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.errors import Refusal, SetupError
from clinfer.tasks.batch import key_of
from clinfer.tasks.mri.atlas import COLUMNS, HEIGHTS, ROWS, blur
from clinfer.tasks.mri.schema import CLASSES
from clinfer.tasks.mri.uploads import grey_picture
from clinfer_training.cases import Cohort, FileCase
from clinfer_training.duplicates import Fingerprints
from clinfer_training.mri.manifest import Entry, read_manifest
from clinfer_training.recipe import Run

KAGGLE_FOLDERS = ("NonDemented", "VeryMildDemented", "MildDemented", "ModerateDemented")
LABELS = {key_of(n): i for names in (KAGGLE_FOLDERS, CLASSES) for i, n in enumerate(names)}
NOT_SCANS = (".csv", ".txt", ".md", ".json", ".db", ".ini")
THUMBNAIL = (COLUMNS // 4, ROWS // 4)
# In the Kaggle set, a person's neighbouring slices reach 0.85, and two people's stay under 0.56.
NEIGHBOURS = 0.7
QUICK_PEOPLE, QUICK_SLICES = 6, 3  # of each class, and of each person


@dataclass(frozen=True)
class Scans:
    """One entry a file."""

    paths: Array
    labels: Array
    people: Array
    entries: Array  # what the manifest says

    def take(self, chosen: Array) -> "Scans":
        return Scans(
            self.paths[chosen], self.labels[chosen], self.people[chosen], self.entries[chosen]
        )

    def by_person(self) -> list[Array]:
        return [np.flatnonzero(self.people == person) for person in np.unique(self.people)]

    def subgroups(self) -> dict[str, Array]:
        return {name: np.array([getattr(e, name) for e in self.entries]) for name in ("age", "sex")}


def read_training_scans(run: Run) -> tuple[Scans, Fingerprints]:
    """Slices whose people are certain, since a person on both sides would fake the figures."""
    scans, named = _find_scans(run)
    if run.quick and named:
        scans = scans.take(_few(scans))
    fingerprints = _fingerprints(scans.paths, run)
    groups = fingerprints.merge_people(scans.people) if not named else scans.people
    scans = Scans(scans.paths, scans.labels, groups, scans.entries)
    if not named and min(map(len, scans.by_person())) <= HEIGHTS // 2:
        raise SetupError(
            "Cannot tell whose slices these are: they do not chain into runs of neighbouring "
            "slices, as the original Kaggle files do. Add --manifest, a CSV file with the columns "
            "`file` and `subject`, or put each person's files in a folder of their own."
        )
    if any(len(set(scans.labels[own])) > 1 for own in scans.by_person()):
        raise SetupError("One person's files are in several class folders. Keep one stage each.")
    if run.quick and not named:
        chosen = _few(scans)
        return scans.take(chosen), Fingerprints(fingerprints.vectors[chosen], NEIGHBOURS)
    return scans, fingerprints


def read_cohort(run: Run, classes: list[str]) -> Cohort:
    """Each file is a case, but a folder inside a class folder is one case with all its files."""
    scans, named = _find_scans(run)
    if run.quick:
        scans = scans.take(_few(scans))
    cases: dict[Path, list[int]] = {}
    for index, path in enumerate(scans.paths):
        in_class_folder = key_of(path.parent.name) in LABELS
        cases.setdefault(path if in_class_folder else path.parent, []).append(index)
    first = scans.take(np.array([indices[0] for indices in cases.values()]))
    fingerprints = _fingerprints(first.paths, run)
    people = first.people if named else fingerprints.merge_people(first.people)
    return Cohort(
        inputs=[FileCase(tuple(scans.paths[indices])) for indices in cases.values()],
        labels=[classes[label] for label in first.labels],
        people=[str(person) for person in people],
        fingerprints=fingerprints,
        subgroups={name: values.tolist() for name, values in first.subgroups().items()},
    )


def _find_scans(run: Run) -> tuple[Scans, bool]:
    """Also says whether a manifest or a folder names each file's person."""
    rows = []
    for root in map(Path.resolve, run.data):
        manifest_path = run.manifest or root / "manifest.csv"
        manifest = read_manifest(manifest_path) if manifest_path.is_file() else None
        for path in sorted(root.rglob("*")):
            parts = (root.name, *path.relative_to(root).parts)
            classed = [i for i, part in enumerate(parts[:-1]) if key_of(part) in LABELS]
            hidden = any(part.startswith((".", "__MACOSX")) for part in parts[1:])
            if not classed or hidden or path.suffix.lower() in NOT_SCANS or not path.is_file():
                continue
            inner = parts[classed[-1] :]
            entry = manifest.entry_of(path) if manifest else Entry(inner[1] if inner[2:] else "")
            label = LABELS[key_of(inner[0])]
            person = entry.person if manifest else f"{label}/{entry.person or path}"
            rows.append((path, label, person, entry))
    if not rows:
        raise SetupError(
            f"{run.data[0]} has no files in folders named {', '.join(KAGGLE_FOLDERS)}."
        )
    scans = Scans(*(np.array(column) for column in zip(*rows, strict=True)))
    return scans, all(entry.person for entry in scans.entries)


def _few(scans: Scans) -> Array:
    people = scans.by_person()
    chosen = [
        own[:: -(-len(own) // QUICK_SLICES)]
        for label in np.unique(scans.labels)
        for own in [own for own in people if scans.labels[own[0]] == label][:QUICK_PEOPLE]
    ]
    return np.concatenate(chosen)


def _fingerprints(paths: Sequence[Path] | Array, run: Run) -> Fingerprints:
    vectors = run.map(_fingerprint, [path.read_bytes() for path in paths], "fingerprints")
    return Fingerprints(np.stack(vectors), NEIGHBOURS)


def _fingerprint(content: bytes) -> Array:
    """A picture's folds, which differ between people. Other files resemble only their copies."""
    try:
        picture = grey_picture(content).astype(np.float32)
        thumbnail = cv2.resize(picture, THUMBNAIL, interpolation=cv2.INTER_AREA)
        folds = (thumbnail - blur(thumbnail, 1)).ravel()
    except Refusal:
        random = np.random.default_rng(list(hashlib.sha256(content).digest()))
        folds = random.standard_normal(np.prod(THUMBNAIL), np.float32)
    unit: Array = folds / max(float(np.linalg.norm(folds)), 1e-6)
    return unit

"""Labelled ECG pages in class folders, as the Mendeley set is published, and their digitising."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache, partial
from hashlib import sha256
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from clinfer.arrays import Array
from clinfer.errors import Refusal, SetupError
from clinfer.formats.picture import read_picture
from clinfer.runtime import Graph
from clinfer.tasks.batch import cell_value
from clinfer.tasks.ecg.leads import LEAD_NAMES, SAMPLES
from clinfer.tasks.ecg.recording import read_recording
from clinfer.tasks.ecg.schema import EcgOptions
from clinfer_training.cases import Cohort, FileCase
from clinfer_training.duplicates import Fingerprints
from clinfer_training.recipe import Run
from clinfer_training.tables import read_manifest_rows

# Our names, and the publishers' such as "ECG Images of Patient that have History of MI (203)".
FOLDER_NAMES = {
    "other_abnormal": r"\bother abnormal\b",
    "history_of_mi": r"\bhistory of (mi|myocardial infarction)\b",
    "myocardial_infarction": r"\bmyocardial infarction\b",
    "abnormal_heartbeat": r"\babnormal heart ?beats?\b",
    "normal": r"^normal( person\b.*)?$",
}
NOT_PAGES = re.compile(r"\..*|thumbs\.db|.*\.(csv|ini|json|md|txt)", re.IGNORECASE)
MANIFEST = "manifest.csv"
MOST_COPIES = 100
QUICK_PAGES_PER_CLASS = 6
THUMBNAIL = (96, 64)
NEAR_COPY = 0.9

open_graph = cache(Graph)  # a graph travels to a worker as bytes, and is opened there once


@dataclass(frozen=True)
class Pages:
    """One entry a file in every field."""

    paths: list[Path]
    labels: Array  # indices into the classes that were asked for
    groups: Array  # from the manifest; without one, each file is its own
    copies: Array  # times the page occurs in the paper's data set; 1 unless the manifest says
    stated_layouts: Array  # "" unless the manifest says


@dataclass(frozen=True)
class DigitisedPages:
    millivolts: Array  # (pages, 12, SAMPLES); all NaN for a page that was refused
    layouts: Array  # "" for a page that was refused
    labels: Array
    people: Array  # groups, joined wherever two hold copies of a page
    thumbnails: Array
    copies: Array
    stated_layouts: Array

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def read(self) -> Array:
        read: Array = self.layouts != ""
        return read

    @property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints(self.thumbnails, NEAR_COPY)

    def select(self, chosen: Array) -> "DigitisedPages":
        return DigitisedPages(**{name: values[chosen] for name, values in vars(self).items()})


def class_of(folder_name: str) -> str | None:
    words = " ".join(re.findall(r"[a-z]+", folder_name.lower()))
    return next((name for name, rule in FOLDER_NAMES.items() if re.search(rule, words)), None)


def find_pages(run: Run, classes: list[str]) -> Pages:
    """The files under the class folders, wherever those lie under a --data path."""
    paths, labels = [], []
    for root in run.data:
        for folder in sorted(root.rglob("*/")):
            if (name := class_of(folder.name)) in classes:
                found = [p for p in sorted(folder.rglob("*")) if _is_page(p, folder)]
                found = found[: QUICK_PAGES_PER_CLASS if run.quick else None]
                paths += found
                labels += [classes.index(str(name))] * len(found)
    if not paths:
        raise SetupError(f"Add --data for a folder of ECG pages in folders {', '.join(classes)}.")
    label_of = dict(zip(paths, labels, strict=True))  # a class folder may hold one of its name
    paths = list(label_of)
    return Pages(paths, np.array(list(label_of.values())), *_manifest_columns(run, paths))


def _is_page(path: Path, folder: Path) -> bool:
    return path.is_file() and not any(map(NOT_PAGES.fullmatch, path.relative_to(folder).parts))


def _manifest_columns(run: Run, paths: list[Path]) -> tuple[Array, Array, Array]:
    """From --manifest, or else from a manifest.csv beside the class folders."""
    manifest = run.manifest or paths[0].parents[1] / MANIFEST
    if not manifest.exists():
        return np.arange(len(paths)), np.ones(len(paths), int), np.full(len(paths), "")
    row_of = {
        tuple(re.split(r"[/\\]", row.get("file", ""))[-2:]): row
        for row in read_manifest_rows(manifest, ["file"])
        if row.get("group")
    }
    rows = [row_of.get(path.parts[-2:], row_of.get((path.name,), {})) for path in paths]
    if {} in rows:
        raise SetupError(f"{manifest} gives no group for {paths[rows.index({})]}.")
    copies = [cell_value(row.get("v2copies", "1")) for row in rows]
    if not all(count in range(MOST_COPIES + 1) for count in copies):
        raise SetupError(f"In {manifest}, each `v2_copies` must be from 0 to {MOST_COPIES}.")
    groups, layouts = (np.array([row.get(key, "") for row in rows]) for key in ("group", "layout"))
    return groups, np.array(copies, int), layouts


def thumbnail(data: bytes) -> Array:
    """Where a page's dark ink lies, which copies share in any format. Other files get a hash."""
    try:
        picture = read_picture(data)
    except Refusal:
        random = np.random.default_rng(list(sha256(data).digest()))
        return random.integers(256, size=THUMBNAIL[::-1], dtype=np.uint8)
    return _dark_ink(picture)


def _dark_ink(picture: Array) -> Array:
    grey = picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    ink = cv2.threshold(grey, 100, 255, cv2.THRESH_BINARY_INV)[1]
    return cv2.resize(ink, THUMBNAIL, interpolation=cv2.INTER_AREA)


def cohort(run: Run, classes: list[str]) -> Cohort:
    pages = find_pages(run, classes)
    thumbnails = [thumbnail(path.read_bytes()) for path in tqdm(pages.paths, "Looking for copies")]
    fingerprints = Fingerprints(np.stack(thumbnails), NEAR_COPY)
    return Cohort(
        inputs=[FileCase((path,)) for path in pages.paths],
        labels=[classes[label] for label in pages.labels],
        people=[str(person) for person in fingerprints.merge_people(pages.groups)],
        fingerprints=fingerprints,
    )


def digitise_pages(run: Run, classes: list[str], segmenter: bytes) -> DigitisedPages:
    """Every page through the serving code."""
    pages = find_pages(run, classes)

    def digitise_all() -> dict[str, Array]:
        files = [path.read_bytes() for path in pages.paths]
        results = run.map(partial(_digitise, segmenter), files, "Digitising pages")
        names = ("millivolts", "layouts", "causes", "thumbnails")
        return dict(zip(names, map(np.array, zip(*results, strict=True)), strict=True))

    found = run.cached(f"ecg-pages-{sha256(segmenter).hexdigest()[:8]}", digitise_all)
    causes = found.pop("causes")
    for cause, count in Counter(causes[causes != ""].tolist()).most_common():
        tqdm.write(f"{count:,} of {len(causes):,} pages were refused as {cause}.")
    people = Fingerprints(found["thumbnails"], NEAR_COPY).merge_people(pages.groups)
    digitised = DigitisedPages(
        **found,
        labels=pages.labels,
        people=people,
        copies=pages.copies,
        stated_layouts=pages.stated_layouts,
    )
    if absent := set(range(len(classes))) - set(digitised.labels[digitised.read]):
        raise SetupError(f"No readable page was found for the class {classes[min(absent)]}.")
    return digitised


def _digitise(segmenter: bytes, data: bytes) -> tuple[Array, str, str, Array]:
    try:
        recording = read_recording(data, open_graph(segmenter), EcgOptions())
    except Refusal as refusal:
        nothing = np.full((len(LEAD_NAMES), SAMPLES), np.nan, np.float32)
        return nothing, "", refusal.cause, thumbnail(data)
    small = _dark_ink(recording.page[0]) if recording.page else thumbnail(data)
    return recording.leads.millivolts, recording.layout, "", small

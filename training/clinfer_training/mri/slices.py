"""Takes the training files through the service's own preparation, and then through a graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from tqdm import tqdm

from clinfer.arrays import Array
from clinfer.catalog import SHIPPED_MODELS
from clinfer.errors import Refusal, SetupError
from clinfer.runtime import Graph, Model
from clinfer.tasks.mri.atlas import COLUMNS, HEIGHTS, ROWS, Atlas
from clinfer.tasks.mri.preparation import Prepared, Preparer
from clinfer.tasks.mri.uploads import grey_picture
from clinfer_training.mri.atlas import learn_atlas
from clinfer_training.mri.data import Scans, read_training_scans
from clinfer_training.mri.simulate import CHANGES, phantom
from clinfer_training.recipe import Run
from clinfer_training.splits import person_folds, report_overlap

MIN_ATLAS_PEOPLE = 40
MIN_PEOPLE = 10
PEOPLE_PER_JOB = 4
GRAPH_BATCH = 256
THICK_MM = 5
CHANGE_NAMES = [*CHANGES, f"{THICK_MM} mm thick"]


@dataclass(frozen=True)
class Slices:
    """The accepted training slices. People are numbered from 0."""

    pictures: Array
    heights: Array
    people: Array
    # A copy of each after one of CHANGE_NAMES; where that was refused, the slice itself.
    changed_pictures: Array
    changed_heights: Array
    changes: Array
    change_refused: Array
    labels: Array  # these two have one entry a person
    subgroups: Mapping[str, Array]
    atlas: Mapping[str, Array]
    settings: Mapping[str, object]

    def of(self, people: Array) -> Array:
        return np.flatnonzero(np.isin(self.people, people))

    def reference(self) -> dict[str, Array]:
        """A generated input for the exported graph."""
        picture = phantom(self.atlas["mean"][HEIGHTS // 2], np.random.default_rng(0))
        return {"slices": picture[None], "heights": np.full(1, HEIGHTS // 2, np.float32)}

    def sample(self, count: int) -> dict[str, Array]:
        chosen = np.linspace(0, len(self.heights) - 1, count).astype(int)
        return {"slices": self.pictures[chosen], "heights": self.heights[chosen]}


def prepare_slices(run: Run) -> Slices:
    scans, fingerprints = read_training_scans(run)
    people = scans.by_person()
    if len(people) < MIN_PEOPLE or len(set(np.minimum(scans.labels, 1))) < 2:
        raise SetupError(f"Training needs {MIN_PEOPLE} people or more, with and without dementia.")
    report_overlap(fingerprints, person_folds(scans.labels, scans.people, 5, run.seed))
    learned = _learned_atlas(scans)
    atlas = learned or Model.load(SHIPPED_MODELS / "mri" / "default").arrays["atlas"]

    def prepare() -> dict[str, Array]:
        numbered = [
            (n, [path.read_bytes() for path in scans.paths[own]]) for n, own in enumerate(people)
        ]
        jobs = [numbered[i : i + PEOPLE_PER_JOB] for i in range(0, len(people), PEOPLE_PER_JOB)]
        done = run.map(partial(_prepare_people, atlas, run.seed), jobs, "preparing")
        rows = [row for job in done for row in job]
        if 2 * len(rows) < len(scans.paths):
            raise SetupError("Most files are not axial T1 slices at the height of the ventricles.")
        return {key: np.array([row[key] for row in rows]) for key in rows[0]}

    arrays = run.cached("mri-slices", prepare)
    refused = len(scans.paths) - len(arrays["heights"])
    tqdm.write(f"The preparation refused {refused:,} of {len(scans.paths):,} files.")
    kept, arrays["people"] = np.unique(arrays["people"], return_inverse=True)
    first = scans.take(np.array([people[number][0] for number in kept]))
    settings = {"atlas": "learned" if learned else "shipped", "files_refused": refused}
    return Slices(
        **arrays, labels=first.labels, subgroups=first.subgroups(), atlas=atlas, settings=settings
    )


def run_graph(run: Run, onnx: bytes, pictures: Array, label: str) -> dict[str, Array]:
    """The outputs of a graph whose one input is `slices`."""
    batches = [pictures[i : i + GRAPH_BATCH] for i in range(0, len(pictures), GRAPH_BATCH)]
    outputs = [one for batch in run.map(partial(_run_each, onnx), batches, label) for one in batch]
    return {name: np.concatenate([one[name] for one in outputs]) for name in outputs[0]}


def _run_each(onnx: bytes, pictures: Array) -> list[dict[str, Array]]:
    graph = Graph(onnx)
    return [graph(slices=picture[None]) for picture in pictures]


def _learned_atlas(scans: Scans) -> dict[str, Array] | None:
    """Needs the Kaggle files' own grid, and a manifest that numbers each person's slices."""
    stacks = []
    for own in scans.by_person():
        paths = {scans.entries[index].height: scans.paths[index] for index in own}
        if paths.keys() == set(range(HEIGHTS)):
            try:
                stack = [grey_picture(paths[height].read_bytes()) for height in range(HEIGHTS)]
            except Refusal:
                continue
            if all(picture.shape == (ROWS, COLUMNS) for picture in stack):
                stacks.append(stack)
    return learn_atlas(np.array(stacks)) if len(stacks) >= MIN_ATLAS_PEOPLE else None


def _prepare_people(
    atlas: Mapping[str, Array], seed: int, people: list[tuple[int, list[bytes]]]
) -> list[dict[str, object]]:
    preparer = Preparer(Atlas(atlas))
    rows: list[dict[str, object]] = []
    for number, files in people:
        random = np.random.default_rng([seed, number])
        accepted: list[tuple[Array, Prepared]] = []
        for content in files:
            try:
                picture = grey_picture(content)
                accepted.append((picture, preparer.prepare(picture)))
            except Refusal:
                continue
        changes = (random.permutation(len(accepted)) + number) % len(CHANGE_NAMES)
        for (picture, prepared), change in zip(accepted, changes, strict=True):
            if CHANGE_NAMES[change] in CHANGES:
                altered = CHANGES[CHANGE_NAMES[change]](picture, random)
            else:
                near = [p for _, p in accepted if abs(p.height - prepared.height) < THICK_MM / 2]
                altered = np.mean([p.picture for p in near], axis=0)
            try:
                changed = preparer.prepare(altered)
            except Refusal:
                changed = prepared
            rows.append(
                {
                    "pictures": prepared.picture,
                    "heights": np.float32(prepared.height),
                    "people": number,
                    "changed_pictures": changed.picture,
                    "changed_heights": np.float32(changed.height),
                    "changes": change,
                    "change_refused": changed is prepared,
                }
            )
    return rows

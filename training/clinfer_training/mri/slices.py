"""Takes the training files through the service's own preparation, and then through a graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial, reduce
from hashlib import sha256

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


@dataclass(frozen=True)
class Study:
    """The same people, prepared once for the shipped model and once for each half of them."""

    whole: Slices
    halves: list[tuple[Array, Slices]]  # a half's people, and everybody by an atlas without them


def prepare_study(run: Run) -> Study:
    scans, fingerprints = read_training_scans(run)
    files = scans.by_person()
    if len(files) < MIN_PEOPLE or len(set(np.minimum(scans.labels, 1))) < 2:
        raise SetupError(f"Training needs {MIN_PEOPLE} people or more, with and without dementia.")
    report_overlap(fingerprints, person_folds(scans.labels, scans.people, 5, run.seed))
    first = scans.take(np.array([own[0] for own in files]))
    halves = person_folds(first.labels, np.arange(len(files)), 2, run.seed)
    stacks = _whole_stacks(scans)
    learns = len(stacks) >= MIN_ATLAS_PEOPLE
    if learns:
        sources = [np.arange(len(files)), *(others for others, _ in halves)]
        atlases = [
            learn_atlas(np.array([stacks[n] for n in own if n in stacks])) for own in sources
        ]
    else:
        atlases = [Model.load(SHIPPED_MODELS / "mri" / "default").arrays["atlas"]]
    prepared = [
        run.cached(f"mri-slices-{number}", partial(_prepare_all, run, scans, atlas))
        for number, atlas in enumerate(atlases)
    ]
    kept = reduce(np.intersect1d, [arrays["people"] for arrays in prepared], np.arange(len(files)))
    people = first.take(kept)

    def slices_of(arrays: dict[str, Array], atlas: Mapping[str, Array]) -> Slices:
        refused = len(scans.paths) - len(arrays["people"])
        tqdm.write(f"The preparation refused {refused:,} of {len(scans.paths):,} files.")
        arrays = {key: values[np.isin(arrays["people"], kept)] for key, values in arrays.items()}
        return Slices(
            **arrays | {"people": np.searchsorted(kept, arrays["people"])},
            labels=people.labels,
            subgroups=people.subgroups(),
            atlas=atlas,
            settings={"atlas": "learned" if learns else "shipped", "files_refused": refused},
        )

    whole, *apart = map(slices_of, prepared, atlases)
    tested = [np.flatnonzero(np.isin(kept, half)) for _, half in halves]
    return Study(whole, list(zip(tested, apart or [whole, whole], strict=True)))


def slice_features(run: Run, slices: Slices, onnx: bytes, name: str) -> dict[str, list[Array]]:
    """Each of a graph's outputs, for the slices and for their changed copies."""

    def extract() -> dict[str, Array]:
        both = np.concatenate([slices.pictures, slices.changed_pictures])
        return run_graph(run, onnx, both, name)

    digest = sha256(slices.atlas["mean"].tobytes()).hexdigest()[:8]
    outputs = run.cached(f"mri-{name}-{digest}", extract)
    return {output: np.split(both, 2) for output, both in outputs.items()}


def run_graph(run: Run, onnx: bytes, pictures: Array, label: str) -> dict[str, Array]:
    """The outputs of a graph whose one input is `slices`."""
    batches = [pictures[i : i + GRAPH_BATCH] for i in range(0, len(pictures), GRAPH_BATCH)]
    outputs = [one for batch in run.map(partial(_run_each, onnx), batches, label) for one in batch]
    return {name: np.concatenate([one[name] for one in outputs]) for name in outputs[0]}


def _run_each(onnx: bytes, pictures: Array) -> list[dict[str, Array]]:
    graph = Graph(onnx)
    return [graph(slices=picture[None]) for picture in pictures]


def _whole_stacks(scans: Scans) -> dict[int, list[Array]]:
    """By person, for an atlas: every height that the manifest numbers, on the Kaggle grid."""
    stacks = {}
    for number, own in enumerate(scans.by_person()):
        paths = {scans.entries[index].height: scans.paths[index] for index in own}
        if paths.keys() == set(range(HEIGHTS)):
            try:
                stack = [grey_picture(paths[height].read_bytes()) for height in range(HEIGHTS)]
            except Refusal:
                continue
            if all(picture.shape == (ROWS, COLUMNS) for picture in stack):
                stacks[number] = stack
    return stacks


def _prepare_all(run: Run, scans: Scans, atlas: Mapping[str, Array]) -> dict[str, Array]:
    people = [
        (number, [path.read_bytes() for path in scans.paths[own]])
        for number, own in enumerate(scans.by_person())
    ]
    jobs = [people[i : i + PEOPLE_PER_JOB] for i in range(0, len(people), PEOPLE_PER_JOB)]
    done = run.map(partial(_prepare_people, atlas, run.seed), jobs, "preparing")
    rows = [row for job in done for row in job]
    if 2 * len(rows) < len(scans.paths):
        raise SetupError("Most files are not axial T1 slices at the height of the ventricles.")
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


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

"""From generated class folders to a model that answers over HTTP."""

import cv2
import numpy as np
import pytest

from clinfer.errors import SetupError
from clinfer.runtime import read_card
from clinfer.tasks.mri.atlas import HEIGHTS, Atlas
from clinfer.tasks.mri.preparation import Preparer
from clinfer.tasks.mri.schema import CLASSES
from clinfer_training.mri import TRAINING
from clinfer_training.mri.atlas import learn_atlas
from clinfer_training.mri.classifiers import CLASSIFIERS, classify
from clinfer_training.mri.data import KAGGLE_FOLDERS, read_training_scans
from clinfer_training.mri.manifest import OLD, YOUNG, Entry, read_manifest
from clinfer_training.mri.ridge import Block, Ridge
from clinfer_training.mri.slices import Slices
from clinfer_training.recipe import Run
from clinfer_training.train import train
from tests.mri.heads import brain, head, png

PEOPLE = (6, 4, 3, 1)


def write_folders(root, heights, people=PEOPLE):
    """Kaggle's layout, with each person under both train/ and test/. Returns a manifest's rows."""
    rows = ["file,subject,age"]
    for label, count in enumerate(people):
        for seed in range(10 * label, 10 * label + count):
            for height in heights:
                name = f"{KAGGLE_FOLDERS[label]}/{height} ({seed}).jpg"
                path = root / ("train" if height < 20 else "test") / name
                path.parent.mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(path), brain(height, seed, min(label, 1.5) - 0.7))
                rows.append(f"{name},p{seed},{50 + 3 * seed}")
    return "\n".join(rows)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("mri")
    (root / "manifest.csv").write_text(write_folders(root, (4, 15, 26)))
    return Run((root,), quick=True, cache=tmp_path_factory.mktemp("cache"))


@pytest.mark.parametrize("recipe", TRAINING.recipes)
def test_a_recipe_trains_exports_and_serves(run, serve, tmp_path, recipe):
    card = read_card(train("mri", recipe, run, tmp_path))
    assert card.measured.people == sum(PEOPLE)
    assert card.measured.figures["auroc"].value > 0.8
    assert card.further["one slice"].cases == 3 * sum(PEOPLE)
    assert f"age: {OLD}" in card.subgroups

    def risk(atrophy):
        files = [("file", png(brain(height, 99, atrophy))) for height in (4, 15, 26)]
        answer = serve("mri", tmp_path).post("/predict/mri", files=files).json()
        assert answer["model"]["version"] == card.version
        return answer["dementia_probability"]

    assert risk(-0.7) < 0.5 < risk(0.6)


def test_the_papers_variants_run_on_both_splits(run):
    experiment = TRAINING.experiment(run)
    train, test = experiment.person_split.folds[0]
    assert not set(experiment.people[train]) & set(experiment.people[test])
    for variant in (experiment.headline, *experiment.others):
        assert variant.fit_and_score(train, test).shape == (len(test), len(CLASSES))
    train, test = experiment.paper_split.folds[0]
    assert set(experiment.people[train]) & set(experiment.people[test])


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_each_classifier_separates_plain_clusters(name):
    labels = np.arange(60) % 2 * 2
    points = np.random.default_rng(0).normal(3.0 * labels[:, None] - 3, 1, (60, 4))
    scores = classify(name, points[:40], labels[:40], points[40:], 0)
    assert scores.argmax(axis=1).tolist() == labels[40:].tolist()


def test_without_a_manifest_neighbouring_slices_make_a_person(tmp_path):
    write_folders(tmp_path, range(HEIGHTS), (2, 1))
    scans, _ = read_training_scans(Run((tmp_path,)))
    named = [{path.stem.split()[1] for path in scans.paths[own]} for own in scans.by_person()]
    assert sorted(map(len, named)) == [1, 1, 1]


def test_without_a_manifest_unlinked_slices_are_refused(tmp_path):
    write_folders(tmp_path, (4, 26), (2, 1))
    with pytest.raises(SetupError, match="--manifest"):
        read_training_scans(Run((tmp_path,)))


def test_a_file_that_the_manifest_lacks_is_named(run, tmp_path):
    manifest = tmp_path / "list.csv"
    manifest.write_text("file,subject\nNonDemented/4 (0).jpg,p0\n")
    with pytest.raises(SetupError, match=r"has no row for .*\.jpg"):
        read_training_scans(Run(run.data, manifest))


def test_a_manifest_as_a_spreadsheet_saves_it(tmp_path):
    text = "\ufeffScans\r\n\r\nSubject ID;Slice;File\r\n007;3;Mild\\A 1.JPG\r\n;;\r\n8;;b.jpg\r\n"
    (tmp_path / "m.csv").write_text(text, newline="")
    (tmp_path / "subjects.csv").write_text("subject,age,age_group,sex\n007,71,,F\n8,,under_60,\n")
    manifest = read_manifest(tmp_path / "m.csv")
    assert manifest.entry_of(tmp_path / "train/mild/a 1.jpg") == Entry("007", 2, OLD, "female")
    assert manifest.entry_of(tmp_path / "b.jpg") == Entry("8", None, YOUNG)


def test_a_cohort_has_a_case_for_each_file_or_folder(tmp_path):
    for name in ("mild/a/1.png", "mild/a/2.png", "non_demented/b.png", "non_demented/c.nii"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(png(head(seed=len(name))) if "png" in name else b"volume")
    cohort = TRAINING.cohort(Run((tmp_path,)), CLASSES)
    assert [len(case.paths) for case in cohort.inputs] == [2, 1, 1]
    assert cohort.labels == ["mild", "non_demented", "non_demented"]
    assert len(set(cohort.people)) == 3


def test_a_learned_atlas_places_a_new_head():
    stacks = np.array([[brain(h, seed) for h in range(HEIGHTS)] for seed in range(9)])
    preparer = Preparer(Atlas(learn_atlas(stacks)))
    found = [preparer.prepare(head(height, 50)).height for height in (5, 15, 25)]
    assert found == pytest.approx([5, 15, 25], abs=2.5)


def test_the_closed_form_equals_a_fit_without_the_person():
    random, people = np.random.default_rng(0), np.arange(12)
    heights = random.uniform(0, 31, 48).astype(np.float32)
    values = random.standard_normal((48, 20), np.float32)
    slices = Slices(
        None, heights, people.repeat(4), None, heights, None, None, people % 2, {}, {}, {}
    )
    ridge = Ridge([Block.fit(values, values + np.float32(0.1), slices, people)], slices, people, 1)
    # The same kernel and targets, solved outright without the first person.
    rest = ridge.blocks[0].kernels[:, 1:, 1:] + np.eye(11)
    duals = np.linalg.inv(rest) @ ridge.targets[1:]
    by_head = np.einsum("hsp,hp->sh", ridge.blocks[0].likeness[:, :4, 1:], duals)
    expected = [
        np.interp(h, [0, 15.5, 31], row) for h, row in zip(slices.heights, by_head, strict=False)
    ]
    assert ridge.left_out_stages()[:4] == pytest.approx(expected, abs=1e-4)

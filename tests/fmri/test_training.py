import numpy as np
import pytest

from clinfer.errors import SetupError
from clinfer.tasks.fmri import TASK, atlas
from clinfer_training.fmri import TRAINING
from clinfer_training.fmri.data import read_runs
from clinfer_training.fmri.files import DIAGNOSES, SEVERITIES, find_runs
from clinfer_training.recipe import Run
from clinfer_training.reproduce import reproduce
from clinfer_training.train import train
from tests.fmri.runs import TR, nifti, painted, signals, table

PEOPLE = 24
SITES = ("NYU", "UCLA_1", "CMU_b")


def person_signals(seed, autistic):
    """Autistic people's first twenty regions share a signal."""
    values = signals(seed)
    values[:, :20] += 5 * autistic * np.random.default_rng([seed, 1]).normal(size=(90, 1))
    return values


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Generated people in ABIDE's layout."""
    root = tmp_path_factory.mktemp("abide")
    folder = root / "Outputs/dparsf/filt_global/rois_aal"
    folder.mkdir(parents=True)
    phenotypes = ["SUB_ID,SITE_ID,FILE_ID,DX_GROUP,AGE_AT_SCAN,SEX", "1,NYU,no_filename,1,-9999,1"]
    manifest = ["file_id,srs_t_approx"]
    for person in range(PEOPLE):
        site, autistic = SITES[person % 3], person % 2
        name = f"{site}_00{50000 + person}"
        data = table(person_signals(person, autistic), [f"#{code}" for code in atlas.CODES], "\t")
        (folder / f"{name}_rois_aal.1D").write_bytes(data)
        (folder / f"{name}_rois_cc200.1D").write_text("1 2")
        phenotypes.append(f"{50000 + person},{site},{name},{2 - autistic},{6 + person},1")
        manifest.append(f"{name},{(59, 60, 75, 76)[person % 4]}")
    (root / "Phenotypic_V1_0b_preprocessed1.csv").write_text("\n".join(phenotypes))
    (root / "subjects.csv").write_text("\n".join(manifest))
    return Run((root,), root / "subjects.csv", quick=True)


def test_abides_layout(run):
    files = {file.person: file for file in find_runs(run.data, None, DIAGNOSES)}
    assert len(files) == PEOPLE
    first = [files[str(50000 + person)] for person in range(3)]
    assert [(f.label, f.tr) for f in first] == [("control", 2), ("autism", 3), ("control", 1.5)]
    assert first[1].subgroups == {
        "sex": "male",
        "age": "under 12",
        "head motion": "",
        "site": "UCLA",
    }


def test_severity_bands_come_from_the_manifest(run):
    labels = {file.person: file.label for file in find_runs(run.data, run.manifest, SEVERITIES)}
    assert [labels[str(50000 + person)] for person in range(4)] == SEVERITIES
    with pytest.raises(SetupError, match="srs_t"):
        find_runs(run.data, None, SEVERITIES)


def test_a_sites_own_folders_and_manifest(tmp_path):
    for label in DIAGNOSES:
        (tmp_path / label).mkdir()
        (tmp_path / label / "scan.csv").write_bytes(table(signals()))
    (tmp_path / "autism/sub-07_bold.nii").write_bytes(nifti(*painted(signals(1))))
    (tmp_path / "control/broken.csv").write_text("nothing")
    manifest = tmp_path / "manifest.csv"
    manifest.write_text("Our runs\nFile;Person;TR\nautism/scan.csv;a;2,5\ncontrol/scan.csv;b;2,5\n")
    cohort = TRAINING.cohort(Run((tmp_path,), manifest), DIAGNOSES)
    assert cohort.labels == ["autism", "autism", "control", "control"]
    assert [case.options for case in cohort.inputs] == [{"tr": 2.5}, {}, {}, {"tr": 2.5}]
    assert cohort.people[:2] == ["a", "sub-07"]
    assert TRAINING.cohort(Run((manifest,)), DIAGNOSES).inputs == cohort.inputs
    people = read_runs(Run((tmp_path,), manifest), DIAGNOSES).people
    assert people[0] == people[2] != people[1]  # the copies are one person; the broken file is gone


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("name,tr\nscan,2", "column named `file`"),
        ("file,tr\nscan,fast", "not a number"),
        ("file,label\nscan,ill", "control, autism"),
        ("file,label\nscan,autism\nscan,control", "disagree"),
    ],
)
def test_a_faulty_manifest(tmp_path, manifest, message):
    (tmp_path / "autism").mkdir()
    (tmp_path / "autism/scan.1D").touch()
    (tmp_path / "manifest.csv").write_text(manifest)
    with pytest.raises(SetupError, match=message):
        find_runs([tmp_path], tmp_path / "manifest.csv", DIAGNOSES)


@pytest.mark.parametrize("recipe", TRAINING.recipes)
def test_from_training_to_http(run, serve, tmp_path, recipe):
    train("fmri", recipe, run, tmp_path)
    client = serve("fmri", tmp_path)

    def ask(data):
        query = {"tr": TR, "model": recipe, "explain": True}
        response = client.post("/predict/fmri", content=data, params=query)
        assert response.status_code == 200
        return response.json()

    assert sum(ask(TASK.example.content())["probabilities"].values()) == pytest.approx(1)
    if recipe == "default":
        assert [ask(table(person_signals(99, k)))["label"] for k in (0, 1)] == DIAGNOSES


def test_the_papers_split_leaks_and_the_split_by_person_does_not(run):
    result = reproduce("fmri", run, everything=True)
    assert result.overlap["paper_split"].near_identical > 0
    experiment = TRAINING.experiment(run)
    for split, shared in ((experiment.paper_split, True), (experiment.person_split, False)):
        train_on, test_on = split.folds[0]
        assert np.isin(experiment.people[test_on], experiment.people[train_on]).any() == shared
    assert len(result.rows) == 7

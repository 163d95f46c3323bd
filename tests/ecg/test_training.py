import shutil

import numpy as np
import pytest
import torch

from clinfer.errors import SetupError
from clinfer.runtime import read_card
from clinfer.tasks.ecg import TASK
from clinfer.tasks.ecg.classes import CLASSES, PAPER_CLASSES
from clinfer_training.ecg import TRAINING
from clinfer_training.ecg.ensemble import NORMAL_BARS, Rule, calibrate_on_sets, choose_rule
from clinfer_training.ecg.figures import snr_db
from clinfer_training.ecg.pages import class_of, find_pages
from clinfer_training.ecg.ptbxl import fitting_classes, read_ptbxl
from clinfer_training.recipe import Run
from clinfer_training.train import train
from tests.ecg.made_up import PUBLISHED_FOLDERS, as_shown, ecg, page, write_pages, write_ptbxl
from tests.formats.files import saved


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("ecg")
    data = (write_pages(root / "pages"), write_ptbxl(root / "signals"))
    return Run(data, quick=True, cache=root / "cache")


@pytest.mark.parametrize(("recipe", "classes"), [("paper", PAPER_CLASSES), ("default", CLASSES)])
def test_a_recipe_trains_exports_and_serves(run, serve, tmp_path, recipe, classes):
    card = read_card(train("ecg", recipe, run, tmp_path))
    assert card.measured.cases >= 12
    answer = serve("ecg", tmp_path).post("/predict/ecg", content=TASK.example.content()).json()
    assert answer["model"] == {"name": recipe, "version": card.version}
    assert list(answer["probabilities"]) == classes
    assert sum(answer["probabilities"].values()) == pytest.approx(1)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_every_variant_of_the_experiment_runs(run):
    experiment = TRAINING.experiment(run)
    fit, test = experiment.person_split.folds[0]
    for variant in [experiment.headline, *experiment.others]:
        scores = variant.fit_and_score(fit, test)
        assert scores.shape == (len(test), 4)
        assert np.isfinite(scores).all()


def test_the_default_recipe_names_the_data_that_it_lacks(run):
    for path, lacking in zip(run.data, ["PTB-XL", "ECG pages"], strict=True):
        with pytest.raises(SetupError, match=lacking):
            TRAINING.recipes["default"](Run((path,), quick=True))


def test_class_folders():
    assert {name: class_of(name) for name in PUBLISHED_FOLDERS} == PUBLISHED_FOLDERS
    assert [class_of(name) for name in CLASSES] == CLASSES
    assert class_of("ECG Images of COVID-19 Patients (250)") is None


def test_copies_of_a_page_are_one_person_without_a_manifest(run, tmp_path):
    root = shutil.copytree(run.data[0], tmp_path / "pages")
    folder = root / next(iter(PUBLISHED_FOLDERS))
    shutil.copy(folder / "ECG (0).jpg", folder / "copy.jpg")
    (folder / "lossless.png").write_bytes(saved(page(ecg(0, 55)), "PNG"))
    (folder / "Thumbs.db").write_bytes(b"no page")
    cohort = TRAINING.cohort(Run((root,)), CLASSES)
    person = {c.paths[0]: p for c, p in zip(cohort.inputs, cohort.people, strict=True)}
    assert len(person) == 14
    assert len(set(person.values())) == 12
    assert person[folder / "ECG (0).jpg"] == person[folder / "lossless.png"]


@pytest.mark.parametrize(
    "text",
    [
        "file,group\nnormal/a.png,x\nnormal/b.png,x\nnormal/c.png,y\n",
        "\ufeffGroup; File\r\n\r\nx; normal\\a.png\r\nx;b.png\r\n;\r\ny;c.png\r\n",
        "Our pages\n\nfile\tgroup\na.png\tx\nb.png\tx\nc.png\ty\n",
    ],
)
def test_a_manifest_gives_the_groups(tmp_path, text):
    (tmp_path / "normal").mkdir()
    for name in "abc":
        (tmp_path / "normal" / f"{name}.png").touch()
    (tmp_path / "manifest.csv").write_text(text, encoding="utf-8")
    assert find_pages(Run((tmp_path,)), CLASSES).groups.tolist() == ["x", "x", "y"]
    (tmp_path / "normal" / "d.png").touch()
    with pytest.raises(SetupError, match=r"no group for .*d\.png"):
        find_pages(Run((tmp_path,)), CLASSES)


def test_ptbxl_is_read_in_millivolts(run):
    records = read_ptbxl(run.data[1])
    assert np.allclose(records.millivolts[1], ecg(1, 63), atol=1e-3)
    assert np.array_equal(records.findings[:6], np.eye(6))


@pytest.mark.parametrize(
    ("codes", "superclasses", "stage", "fitting"),
    [
        ({"IMI", "AFIB"}, {"MI"}, "Stadium I-II", ["myocardial_infarction"]),
        ({"IMI"}, {"MI"}, "Stadium III", ["history_of_mi"]),
        ({"IMI"}, {"MI"}, "unknown", ["myocardial_infarction", "history_of_mi"]),
        ({"NORM", "STACH"}, {"NORM"}, "", ["abnormal_heartbeat"]),
        ({"NORM", "SBRAD"}, {"NORM"}, "", ["normal"]),
        ({"NORM", "IRBBB"}, {"NORM", "CD"}, "", ["other_abnormal"]),
    ],
)
def test_statements_map_to_classes(codes, superclasses, stage, fitting):
    assert fitting_classes(codes, superclasses, {stage}) == fitting


@pytest.mark.parametrize("bar", NORMAL_BARS)
def test_normal_needs_the_consent_of_the_ptbxl_head(bar):
    random = np.random.default_rng(0)
    by_pages, by_records = (random.dirichlet([0.3] * n, 5000) for n in (4, 5))
    answers = Rule(0.7, bar, 0.9).join(torch.tensor(by_pages), torch.tensor(by_records)).numpy()
    assert np.allclose(answers.sum(axis=1), 1)
    called_normal = answers.argmax(axis=1) == 0
    assert (by_records[called_normal, 0] > bar).all()
    assert called_normal[(by_pages[:, 0] > 0.6) & (by_records[:, 0] > bar + 0.1)].all()


def test_an_infarction_that_only_the_ptbxl_head_sees_is_not_drowned():
    by_pages = torch.tensor([[0.97, 0.01, 0.01, 0.01]])
    answer = Rule(0.8, 0.5, 0.9).join(by_pages, torch.tensor([[0.01, 0.01, 0.96, 0.01, 0.01]]))[0]
    assert answer[2] > 0.25
    assert (answer[:4].argmax(), answer.argmax()) == (0, CLASSES.index("other_abnormal"))


@pytest.mark.parametrize(
    ("subtle", "seems_normal", "bar"),
    [(2, 0.75, 0.5), (3, 0.55, 0.6), (3, 0.75, 0.8), (3, 0.9, 0.5)],
)
def test_the_bar_for_normal_rises_only_as_far_as_acute_infarctions_need(subtle, seems_normal, bar):
    normal = torch.tensor([seems_normal] * subtle + [0.01] * (100 - subtle))[:, None]
    by_records = torch.cat([normal, (1 - normal).repeat(1, 4) / 4], dim=1)
    by_pages = torch.cat([normal, (1 - normal).repeat(1, 3) / 3], dim=1)
    acute = np.eye(5, dtype=bool)[[CLASSES.index("myocardial_infarction")] * 100]
    rule = choose_rule(lambda r: r.join(by_pages, by_records).numpy(), acute, np.ones(100, bool))
    assert rule.normal_bar == bar


def test_calibration_undoes_overconfidence():
    random = np.random.default_rng(0)
    scores = random.normal(size=(4000, 5))
    labels = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    allowed = np.eye(5, dtype=bool)[labels]
    allowed[::2, 1:3] = allowed[::2, 1:3].any(axis=1, keepdims=True)
    fitted = calibrate_on_sets(3 * scores, allowed)
    assert fitted.scale == pytest.approx(1 / 3, rel=0.08)


def test_snr_ignores_each_leads_zero():
    assert snr_db(as_shown(1.1 * ecg() + 3).millivolts, ecg()) == pytest.approx(20, abs=0.01)

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from clinfer.cli import main
from tests.examples import PERSON


def evaluate(table, report, *flags):
    arguments = ["evaluate", "diabetes", "--data", table, "--report", report, *flags]
    return main(list(map(str, arguments))), json.loads(report.with_suffix(".json").read_text())


@pytest.fixture(scope="module")
def site(clinic, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    table = clinic(folder / "clinic.csv", 1500)
    with table.open("a") as file:
        file.write("1500,9,male,20,no_diabetes\n")
    status, result = evaluate(table, folder / "report.html", "--recalibrate", folder / "models")
    assert status == 0
    return folder, result


def test_the_figures_are_those_of_the_served_answers(serve, site):
    folder, result = site
    table = folder / "clinic.csv"
    rows = serve("diabetes").post("/predict/diabetes/batch", content=table.read_bytes()).json()
    risk = [row["probabilities"]["diabetes"] for row in rows["results"][:-1]]
    expected = roc_auc_score(pd.read_csv(table).label[:-1] == "diabetes", risk)
    auroc = result["measured"]["figures"]["auroc"]
    assert auroc["low"] < auroc["value"] == pytest.approx(expected, abs=1e-4)
    assert np.sum(result["confusion"]) == 1500
    assert [(r["cause"], r["inputs"]) for r in result["refused"]] == [("invalid-fields", ["1501"])]
    assert result["subgroups"]


def test_the_report_is_one_page_with_its_three_plots(site):
    page = (site[0] / "report.html").read_text()
    assert page.count("<svg") == 3
    assert not re.findall(r'(?:src|href)="(?!#|data:)', page)


def test_the_recalibrated_copy_is_served_and_true_on_new_patients(serve, clinic, site, tmp_path):
    folder, result = site
    fresh = clinic(tmp_path / "fresh.csv", 3000, seed=1)
    _, shipped = evaluate(fresh, tmp_path / "shipped.html")
    _, copy = evaluate(fresh, tmp_path / "copy.html", "--models", folder / "models")
    errors = [each["measured"]["figures"]["calibration_error"]["value"] for each in (copy, shipped)]
    assert errors[0] < 0.06 < 0.2 < errors[1]
    assert copy["screening"]["sensitivity"]["value"] == pytest.approx(0.8, abs=0.05)
    answer = serve("diabetes", folder / "models").post("/predict/diabetes", json=PERSON).json()
    assert answer["model"]["version"] == result["recalibration"]["version"] != result["version"]


def test_a_class_that_the_site_never_labels_is_not_recalibrated_away(serve, site):
    table = (site[0] / "clinic.csv").read_bytes()
    means = []
    for client in (serve("diabetes"), serve("diabetes", site[0] / "models")):
        rows = client.post("/predict/diabetes/batch", content=table).json()["results"][:-1]
        means.append(np.mean([row["probabilities"]["prediabetes"] for row in rows]))
    assert means[1] == pytest.approx(means[0], rel=0.01)


def test_recalibrating_twice_keeps_the_calibration(site, tmp_path):
    folder, result = site
    table = folder / "clinic.csv"
    evaluate(
        table, tmp_path / "a.html", "--models", folder / "models", "--recalibrate", tmp_path / "m"
    )
    _, again = evaluate(table, tmp_path / "b.html", "--models", tmp_path / "m")
    once = result["recalibration"]["measured"]["figures"]["log_loss"]["value"]
    assert again["measured"]["figures"]["log_loss"]["value"] == pytest.approx(once, abs=0.01)


def test_cases_from_the_training_data_are_found_and_left_out(clinic, tmp_path):
    table = clinic(tmp_path / "clinic.csv", 60)
    (tmp_path / "seen.csv").write_text("\n".join(table.read_text().splitlines()[:21]))
    _, result = evaluate(table, tmp_path / "r.html", "--trained-on", tmp_path / "seen.csv")
    assert result["in_training"]["identical"] >= 20
    assert result["measured"]["cases"] == 60 - result["in_training"]["identical"]
    assert result["measured_with_copies"]["cases"] == 60


def test_too_few_people_to_recalibrate_still_get_their_report(clinic, tmp_path, capsys):
    table = clinic(tmp_path / "few.csv", 12)
    status, result = evaluate(table, tmp_path / "r.html", "--recalibrate", tmp_path / "models")
    assert (status, result["measured"]["cases"]) == (2, 12)
    assert "30 answered people" in capsys.readouterr().err
    assert not (tmp_path / "models").exists()

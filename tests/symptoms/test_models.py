import csv
import gzip

import numpy as np
import pytest

from clinfer.tasks.symptoms.vocabulary import SYMPTOM_OF_COLUMN, find
from clinfer_training.recipe import Run
from clinfer_training.symptoms import data
from tests.batch.helpers import answer, results, shipped


def ask(*symptoms, absent=(), model="default", **options):
    record = {"symptoms": symptoms, "absent": absent}
    return answer(shipped("symptoms", model), record, **options)


def test_the_card_meets_the_floors():
    further = shipped("symptoms").card.further
    assert further["three symptoms"].figures["top_3"].value >= 0.97
    assert further["wider set, unseen other diseases"].figures["confidently_wrong"].value <= 0.08


def test_every_diseases_full_list_gives_that_disease(shared_data):
    rows = data.read_tables(Run((shared_data / "symptoms",))).training
    full = np.array([rows.present[rows.labels == label].any(axis=0) for label in range(41)])
    probabilities = shipped("symptoms").probabilities(full.astype(np.uint8))
    assert probabilities.argmax(axis=1).tolist() == list(range(41))
    assert np.median(np.diag(probabilities)) > 0.9


def test_the_paper_model_on_the_published_test_file(shared_data):
    path = shared_data / "symptoms" / "Testing.csv.gz"
    truth = data.read_cohort(Run((path,)), data.DISEASES).labels
    rows = results(shipped("symptoms", "paper"), path.read_bytes())
    assert sum(row["label"] == label for row, label in zip(rows, truth, strict=True)) >= 41


def test_the_vocabulary_is_in_the_data_sets_order_and_agrees_with_the_crosswalk(shared_data):
    with gzip.open(shared_data / "symptoms" / "Training.csv.gz", "rt") as file:
        assert list(map(find, next(csv.reader(file))[:132])) == SYMPTOM_OF_COLUMN.tolist()
    with (shared_data / "symptoms" / "crosswalk_model_labelled.csv").open() as file:
        pairs = {(find(a), find(b)) for kind, a, b in csv.reader(file) if kind == "symptom"}
    assert len({pair for pair in pairs if pair[0] not in (None, pair[1])}) <= 1


@pytest.mark.parametrize(
    "names",
    [
        ("stomach_pain", "belly_pain", "abdominal_pain"),
        ("high_fever", "mild_fever"),
        ("excessive_hunger", "increased_appetite"),
        ("phlegm", "mucoid_sputum"),
    ],
)
def test_near_synonyms_do_not_swing_the_answer(names):
    answers = [ask("vomiting", name) for name in names] + [ask("vomiting", *names)]
    assert all(each == answers[0] for each in answers)
    assert ask("vomiting", names[0], absent=names[1:]) == answers[0]


def test_vague_or_unrelated_symptoms_get_no_confident_disease():
    assert ask("fatigue").uncertain
    assert ask("blackheads", "knee pain", "polyuria", "sneezing").label == "other"


def test_a_denial_lowers_the_diseases_that_have_the_symptom():
    before, after = (ask("cough", "phlegm", absent=a).probabilities for a in ([], ["hemoptysis"]))
    assert after["tuberculosis"] < before["tuberculosis"] / 2
    assert after["pneumonia"] > before["pneumonia"]
    assert "does not use `absent`" in ask("cough", absent=["coma"], model="paper").warnings[0]


@pytest.mark.parametrize("model", ["default", "paper"])
def test_questions_are_new_and_lead_to_the_disease(model):
    truth = {"joint_pain", "skin_peeling", "silver_like_dusting", "small_dents_in_nails"}
    truth |= {"skin_rash", "inflammatory_nails"}
    present, absent = ["joint_pain"], []
    for _ in range(6):
        questions = ask(*present, absent=absent, model=model).next_questions
        assert not {*questions} & {*present, *absent}
        for question in questions[:2]:
            (present if question in truth else absent).append(question)
    assert ask(*present, absent=absent, model=model).label == "psoriasis"


@pytest.mark.parametrize("model", ["default", "paper"])
def test_urgent_symptoms_are_named_whatever_the_label(model):
    found = ask("pimples", "blackheads", "slurring words", absent=["chest pain"], model=model)
    assert found.urgent == ["slurred_speech"]
    assert "model-labelled" in found.warnings[0]
    assert ask("stiff neck", model=model).urgent == []
    assert ask("stiff neck", "fever", model=model).urgent == ["high_fever", "stiff_neck"]


def test_the_telling_symptom_explains_most():
    found = ask("fatigue", "cough", "rusty sputum", absent=["rash"], explain=True)
    first, *others = found.explanation.contributions
    assert (found.label, first.symptom, first.present) == ("pneumonia", "rusty_sputum", True)
    assert {each.symptom: each.present for each in others}["skin_rash"] is False

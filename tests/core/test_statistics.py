"""Metrics, calibration, splits and duplicates."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics as reference

from clinfer.arrays import softmax
from clinfer_training.calibration import fit_calibration, threshold_for_sensitivity
from clinfer_training.duplicates import Fingerprints, Overlap, count_repeats, find_overlap
from clinfer_training.metrics import classification_statistics, mean_figure, with_intervals
from clinfer_training.splits import inner_folds, person_folds

generators = st.integers(0, 2**32).map(np.random.default_rng)


@given(generators)
def test_weighted_figures_agree_with_scikit_learn(random):
    probabilities = softmax(random.integers(0, 3, (80, 3)) + np.array([0.5, 0.1, 0]))  # with ties
    labels, weights = random.integers(3, size=80), random.integers(1, 4, 80).astype(float)
    ours = classification_statistics(probabilities, labels, [1, 2])(weights)
    answers, risk = probabilities.argmax(axis=1), probabilities[:, 1:].sum(axis=1)
    sides = labels > 0, answers > 0
    expected = {
        "accuracy": (reference.accuracy_score, labels, answers),
        "balanced_accuracy": (reference.balanced_accuracy_score, labels, answers),
        "log_loss": (reference.log_loss, labels, probabilities),
        "brier": (reference.brier_score_loss, labels, probabilities),
        "auroc": (reference.roc_auc_score, labels > 0, risk),
        "sensitivity": (reference.recall_score, *sides),
        "specificity": (reference.recall_score, ~sides[0], ~sides[1]),
        "precision": (reference.precision_score, *sides),
        "npv": (reference.precision_score, ~sides[0], ~sides[1]),
        "f1": (reference.f1_score, *sides),
        "mcc": (reference.matthews_corrcoef, *sides),
    }
    for name, (function, *arguments) in expected.items():
        assert ours[name] == pytest.approx(function(*arguments, sample_weight=weights)), name


def test_copies_of_a_person_do_not_narrow_the_interval():
    hits = np.random.default_rng(0).random(50) < 0.7
    people = np.arange(50)
    assert mean_figure(hits.repeat(32), people.repeat(32)) == mean_figure(hits, people)


def test_a_share_of_none_or_all_has_the_exact_interval_of_the_people_concerned():
    labels = np.repeat([1, 0], [5, 95])
    statistics = classification_statistics(np.eye(2)[labels] * 0.8 + 0.1, labels, [1])
    figures = with_intervals(statistics, np.arange(100))
    for name, people in {"sensitivity": 5, "specificity": 95, "accuracy": 100}.items():
        exact = binomtest(people, people).proportion_ci()
        assert (figures[name].low, figures[name].high) == pytest.approx(exact, abs=1e-4)
    none = mean_figure(np.zeros(74), np.arange(74))
    assert (none.low, none.high) == pytest.approx(binomtest(0, 74).proportion_ci(), abs=1e-4)


def test_calibration_undoes_overconfidence_and_flattens_ignorance():
    random = np.random.default_rng(0)
    logits = random.normal(size=(20_000, 3)) + np.array([1, 0, -1])
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    shouted = 5 * logits + [0, 3, 0]
    fitted = fit_calibration(shouted, labels).of_scores(shouted)
    assert np.abs(fitted - softmax(logits)).mean() < 0.01
    noise = 9 * random.normal(size=logits.shape)
    flat = fit_calibration(noise, labels).of_scores(noise)
    assert np.abs(flat - np.bincount(labels) / len(labels)).max() < 0.03


@given(generators, st.floats(0.5, 0.99))
def test_the_threshold_reaches_its_sensitivity(random, sensitivity):
    risk, ill = random.random(200), random.random(200) < 0.5
    found = (risk[ill] >= threshold_for_sensitivity(risk, ill, sensitivity)).mean()
    assert sensitivity <= found < sensitivity + 2 / ill.sum()


@given(generators, st.integers(2, 5))
def test_folds_test_each_case_once_and_never_split_a_person(random, count):
    people, labels = random.integers(30, size=120), random.integers(3, size=120)
    assume(len(set(people)) >= 10)
    folds = person_folds(labels, people, count, seed=1)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(120))
    inner = inner_folds(folds[0][0], labels, people, 2, seed=1)
    assert not any(set(people[train]) & set(people[test]) for train, test in folds + inner)
    assert set(np.concatenate(inner[0])) == set(folds[0][0])


def test_copies_and_near_copies_are_counted_and_merged():
    vectors = np.random.default_rng(0).normal(size=(8, 64))
    vectors[5], vectors[6] = vectors[0], vectors[1] + 0.01
    fingerprints = Fingerprints(vectors, near=0.99)
    assert find_overlap(fingerprints, [(np.arange(5), np.arange(5, 8))]) == Overlap(3, 1, 1)
    assert count_repeats(fingerprints) == (1, 1)
    groups = fingerprints.merge_people(list("abcdeffg"))
    assert groups[0] == groups[1] == groups[5] == groups[6]
    assert len(set(groups)) == 5

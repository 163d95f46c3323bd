"""Nested cross-validation, and figures for folds that set their own thresholds."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from clinfer_training.assessment import HeldOut, operating_point
from clinfer_training.nested import NestedFits
from clinfer_training.splits import person_folds


@given(st.integers(0, 2**32), st.integers(3, 6))
def test_no_inner_fit_sees_the_test_fold_or_what_it_scores(seed, count):
    people = np.random.default_rng(seed).permutation(np.arange(60) % 20)
    folds = person_folds(people % 2, people, count, seed)
    made = []
    fits = NestedFits(folds, lambda train: made.append(train) or set(people[train]))
    for train, test in folds:
        for seen, part in fits.inner(train):
            assert seen == set(people) - set(people[test]) - set(people[part])
        assert fits.inner_scores(train, lambda _, part: part).tolist() == train.tolist()
    assert len(made) == count * (count - 1) // 2


def test_each_case_is_screened_at_its_own_folds_threshold():
    risk, labels = np.array([0.3, 0.3, 0.3, 0.3]), np.array([1, 1, 0, 0])
    cases = HeldOut(np.c_[1 - risk, risk], labels, np.arange(4), {}, np.array([0.2, 0.4, 0.4, 0.4]))
    point = operating_point(cases, ["well", "ill"], ["ill"], 0.1)
    assert (point.threshold, point.sensitivity.value, point.specificity.value) == (0.1, 0.5, 1)

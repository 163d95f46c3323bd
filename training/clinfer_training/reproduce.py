"""`clinfer reproduce`: a paper's variants under its own split and under the split by person."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import BaseModel
from scipy import stats
from tqdm import tqdm

from clinfer.arrays import Array
from clinfer.card import Figure
from clinfer.parallel import usable_cores
from clinfer_training.duplicates import Overlap, find_overlap
from clinfer_training.experiment import Experiment, Split, Variant
from clinfer_training.metrics import classification_statistics, mean_figure, with_intervals
from clinfer_training.recipe import Run, get_training

FIGURES = ("accuracy", "auroc", "sensitivity", "specificity", "precision", "npv", "f1", "mcc")


class Comparison(BaseModel):
    """A variant against the headline model, on the same test cases."""

    accuracy_difference: Figure | None
    paired_t_p: float | None  # over folds, where there are several and they differ
    wilcoxon_p: float | None


class Result(BaseModel):
    figures: dict[str, Figure]
    against_headline: Comparison | None


class Row(BaseModel):
    variant: str
    claimed_accuracy: float | None
    paper_split: Result
    by_person: Result


class Reproduction(BaseModel):
    task: str
    seed: int
    splits: dict[str, str]
    overlap: dict[str, Overlap]
    rows: list[Row]


@dataclass(frozen=True)
class Scored:
    """A variant's scores over all test folds of one split."""

    cases: Array
    folds: Array
    scores: Array


def reproduce(task: str, run: Run, everything: bool) -> Reproduction:
    torch.set_num_threads(usable_cores())
    experiment = get_training(task).experiment(run)
    splits = {"paper_split": experiment.paper_split, "by_person": experiment.person_split}
    overlap = {name: find_overlap(experiment.fingerprints, s.folds) for name, s in splits.items()}
    for name, split in splits.items():
        print(f"{name}: {split.description}\n  {overlap[name]}")
    variants = [experiment.headline, *(experiment.others if everything else ())]
    results = [_run_split(experiment, split, variants, run.seed) for split in splits.values()]
    return Reproduction(
        task=task,
        seed=run.seed,
        splits={name: split.description for name, split in splits.items()},
        overlap=overlap,
        rows=[
            Row(variant=v.name, claimed_accuracy=v.claimed_accuracy, paper_split=a, by_person=b)
            for v, a, b in zip(variants, *results, strict=True)
        ],
    )


def _run_split(
    experiment: Experiment, split: Split, variants: Sequence[Variant], seed: int
) -> list[Result]:
    scored = [_score(variant, split, seed) for variant in variants]
    labels, people = experiment.labels[scored[0].cases], experiment.people[scored[0].cases]
    right = [(each.scores.argmax(axis=1) == labels).astype(float) for each in scored]
    results: list[Result] = []
    for each, hits in zip(scored, right, strict=True):
        scores = each.scores - each.scores.min()  # any scale will do: only ranks are used
        condition = [1] if scores.shape[1] == 2 else []
        statistics = classification_statistics(scores / (scores.max() or 1), labels, condition)
        figures = with_intervals(statistics, people)
        comparison = _compare(hits - right[0], each.folds, people) if results else None
        kept = {name: figures[name] for name in FIGURES if name in figures}
        results.append(Result(figures=kept, against_headline=comparison))
    return results


def _score(variant: Variant, split: Split, seed: int) -> Scored:
    scores = []
    for train, test in tqdm(split.folds, desc=variant.name):
        torch.manual_seed(seed)
        scores.append(variant.fit_and_score(train, test).astype(np.float64))
    tests = [test for _, test in split.folds]
    folds = np.repeat(np.arange(len(tests)), [len(test) for test in tests])
    joined = np.concatenate(scores)
    return Scored(np.concatenate(tests), folds, joined - joined.mean(axis=1, keepdims=True))


def _compare(gain: Array, folds: Array, people: Array) -> Comparison:
    by_fold = np.bincount(folds, gain) / np.bincount(folds)
    testable = np.ptp(by_fold) > 1e-12
    return Comparison(
        accuracy_difference=mean_figure(gain, people),
        paired_t_p=float(stats.ttest_1samp(by_fold, 0).pvalue) if testable else None,
        wilcoxon_p=float(stats.wilcoxon(by_fold).pvalue) if testable else None,
    )


def markdown_table(reproduction: Reproduction) -> str:
    def cell(result: Result) -> str:
        text, test = str(result.figures["accuracy"]), result.against_headline
        if test and test.paired_t_p is not None:
            text += f"; p {test.paired_t_p:.2g} (t), {test.wilcoxon_p:.2g} (Wilcoxon)"
        return text

    lines = ["| accuracy | claimed | the paper's split | by person |", "| --- | --- | --- | --- |"]
    for row in reproduction.rows:
        claimed = f"{row.claimed_accuracy:.3f}" if row.claimed_accuracy else ""
        cells = [row.variant, claimed, cell(row.paper_split), cell(row.by_person)]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)

"""Scores a cohort, measures the answers, and writes the two reports."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from clinfer.arrays import Array
from clinfer.card import Card, Figure, OperatingPoint
from clinfer.errors import Refusal, SetupError
from clinfer.scoring.jobs import ModelSource
from clinfer.scoring.output import check_output, whole_file
from clinfer.tasks.answers import screened_classes
from clinfer_training import assessment
from clinfer_training.assessment import HeldOut
from clinfer_training.cases import Cohort, FileCase
from clinfer_training.duplicates import count_repeats, find_copies
from clinfer_training.evaluation.outcomes import Outcome, score_cohort
from clinfer_training.evaluation.recalibrate import recalibrated
from clinfer_training.evaluation.report import html_report
from clinfer_training.evaluation.result import Copies, Evaluation, Recalibration, Refused
from clinfer_training.export import check_destination, write_model
from clinfer_training.metrics import confusion_matrix, mean_figure
from clinfer_training.recipe import Run, get_training


def evaluate(
    source: ModelSource,
    run: Run,
    report: Path,
    trained_on: Run | None = None,
    recalibrate_into: Path | None = None,
) -> Evaluation:
    card = source.predictor().card
    reports = report.with_suffix(".html"), report.with_suffix(".json")
    for path in reports:
        check_output(path, run.data)
    if recalibrate_into:
        check_destination(recalibrate_into / card.task / card.name, replace=False)
    cohort = _read_cohort(card, run)
    identical, near = count_repeats(cohort.fingerprints)
    print(f"{len(cohort.labels):,} cases: {identical:,} repeat an earlier one, {near:,} nearly do.")
    unseen, in_training = _unseen(cohort, _read_cohort(card, trained_on) if trained_on else None)

    outcomes = score_cohort(source, cohort, run)
    site, right = _answered(card, cohort, outcomes, unseen)
    condition = card.condition_indices
    with_copies = None
    if in_training:
        everyone, _ = _answered(card, cohort, outcomes, np.ones_like(unseen))
        with_copies = assessment.measure(everyone, condition)
    answers, ones = site.probabilities.argmax(axis=1), np.ones(len(site.labels))
    screening = _screening(card, site)
    result = Evaluation(
        task=card.task,
        model=card.name,
        version=card.version,
        classes=card.classes,
        condition=card.condition,
        cases=len(outcomes),
        repeats=Copies(identical=identical, near_identical=near),
        in_training=in_training,
        measured=assessment.measure(site, condition),
        measured_with_copies=with_copies,
        accuracy_with_refusals_wrong=mean_figure(right[unseen], np.array(cohort.people)[unseen]),
        accuracy_among_labelled_classes=_accuracy_among_labelled(site),
        baseline=assessment.frequency_baseline(site.labels, len(card.classes), condition),
        card_figures=card.measured.figures,
        confusion=confusion_matrix(site.labels, answers, len(card.classes), ones).tolist(),
        screening=screening,
        uncertainty=assessment.uncertainty_rule(site, card.classes, card.screening),
        subgroups=assessment.measure_subgroups(site, condition),
        refused=_refused(cohort, outcomes),
    )
    try:
        if recalibrate_into:
            result.recalibration = _save_recalibrated(source, site, run.seed, recalibrate_into)
    finally:  # too few people to recalibrate must not cost the evaluation
        texts = html_report(result, site), result.model_dump_json(indent=1)
        for path, text in zip(reports, texts, strict=True):
            with whole_file(path) as file:
                file.write(text.encode())
        print(f"Wrote {reports[0]} and {reports[1]}")
    return result


def _read_cohort(card: Card, run: Run) -> Cohort:
    cohort = get_training(card.task).cohort(run, card.classes)
    if not len(cohort.labels):
        raise SetupError("The data holds no labelled case.")
    if unknown := set(cohort.labels) - set(card.classes):
        raise SetupError(f"{card.task}/{card.name} has no class {', '.join(sorted(unknown))}.")
    return cohort


def _unseen(cohort: Cohort, training: Cohort | None) -> tuple[Array, Copies | None]:
    """Which cases the model was not trained on, as far as we can tell."""
    count = len(cohort.labels)
    if training is None:
        return np.ones(count, bool), None
    vectors = np.concatenate([cohort.fingerprints.vectors, training.fingerprints.vectors])
    fold = np.arange(count, len(vectors)), np.arange(count)
    [(identical, near)] = find_copies(replace(cohort.fingerprints, vectors=vectors), [fold])
    copies = Copies(identical=identical.sum(), near_identical=(near & ~identical).sum())
    print(f"Left out: {copies.identical:,} in the training data, {copies.near_identical:,} nearly.")
    return ~(identical | near), copies


def _answered(
    card: Card, cohort: Cohort, outcomes: list[Outcome], unseen: Array
) -> tuple[HeldOut, Array]:
    """The unseen cases that were answered, and for every case whether it was answered rightly."""
    kept = np.flatnonzero(unseen & [not isinstance(outcome, Refusal) for outcome in outcomes])
    if not len(kept):
        refusal = next((outcome for outcome in outcomes if isinstance(outcome, Refusal)), None)
        raise SetupError(
            f"No case is left to measure. {refusal or 'All are in the training data.'}"
        )
    labels = np.array([card.classes.index(label) for label in cohort.labels])
    probabilities = np.array([outcomes[case] for case in kept])
    right = np.zeros(len(labels), bool)
    right[kept] = probabilities.argmax(axis=1) == labels[kept]
    subgroups = {name: np.array(values)[kept] for name, values in cohort.subgroups.items()}
    return HeldOut(probabilities, labels[kept], np.array(cohort.people)[kept], subgroups), right


def _accuracy_among_labelled(site: HeldOut) -> Figure | None:
    labelled = np.unique(site.labels)
    if not 1 < len(labelled) < site.probabilities.shape[1]:
        return None
    answers = labelled[site.probabilities[:, labelled].argmax(axis=1)]
    return mean_figure(answers == site.labels, site.people)


def _screening(card: Card, site: HeldOut) -> OperatingPoint | None:
    point = card.screening
    if point is None:
        return None
    ill = screened_classes(card.classes, point)[site.labels] > 0
    if ill.all() or not ill.any():
        return None
    return assessment.operating_point(site, card.classes, point.classes, point.threshold)


def _refused(cohort: Cohort, outcomes: list[Outcome]) -> list[Refused]:
    inputs, details = defaultdict(list), {}
    for row, (case, outcome) in enumerate(zip(cohort.inputs, outcomes, strict=True), 1):
        if isinstance(outcome, Refusal):
            inputs[outcome.cause].append(str(case.paths[0] if isinstance(case, FileCase) else row))
            details[outcome.cause] = outcome
    return [
        Refused(cause=cause, example_detail=str(details[cause]), inputs=names)
        for cause, names in sorted(inputs.items(), key=lambda item: -len(item[1]))
    ]


def _save_recalibrated(source: ModelSource, site: HeldOut, seed: int, root: Path) -> Recalibration:
    card = recalibrated(source.predictor().card, site, seed)
    files = {name: (source.folder() / name).read_bytes() for name in card.files}
    folder = write_model(root, card, files)
    print(f"Wrote {folder}. Serve it with: clinfer serve --models {root}")
    return Recalibration(folder=str(folder), version=card.version, measured=card.measured)

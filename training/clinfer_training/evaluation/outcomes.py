"""Scores labelled cases through the serving code."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any, cast

import numpy as np

from clinfer.arrays import Array
from clinfer.errors import Refusal
from clinfer.scoring.jobs import ModelSource, predict_files
from clinfer.tasks.records import RecordPredictor
from clinfer_training.cases import Cohort, FileCase
from clinfer_training.recipe import Run

RECORDS_A_JOB = 2048

Outcome = Array | Refusal  # probabilities in the card's order, or why there are none


def score_cohort(source: ModelSource, cohort: Cohort, run: Run) -> list[Outcome]:
    if isinstance(cohort.inputs[0], FileCase):
        cases = cast(Sequence[FileCase], cohort.inputs)
        return run.map(partial(_score_files, source), cases, "scoring")
    bodies = cast(Sequence[bytes], cohort.inputs)
    jobs = [bodies[start : start + RECORDS_A_JOB] for start in range(0, len(bodies), RECORDS_A_JOB)]
    return list(chain.from_iterable(run.map(partial(_score_records, source), jobs, "scoring")))


def _score_files(source: ModelSource, case: FileCase) -> Outcome:
    answer = predict_files(source, case.options, case.paths)
    return answer if isinstance(answer, Refusal) else np.array([*answer.probabilities.values()])


def _score_records(source: ModelSource, bodies: Sequence[bytes]) -> list[Outcome]:
    predictor = cast(RecordPredictor[Any], source.predictor())
    read = [_read(predictor, body) for body in bodies]
    records = [record for record in read if not isinstance(record, Refusal)]
    answers = predictor.predict(records) if records else []
    scored = (np.array([*answer["probabilities"].values()]) for answer in answers)
    return [record if isinstance(record, Refusal) else next(scored) for record in read]


def _read(predictor: RecordPredictor[Any], body: bytes) -> Any:
    try:
        return predictor.read(body)
    except Refusal as refusal:
        return refusal.detached()

"""Tries a fold's exported graphs on templates and diseases that they never saw."""

from dataclasses import dataclass

import numpy as np

from clinfer.arrays import Array
from clinfer.runtime import Graph
from clinfer.tasks.symptoms.records import DENIED, PRESENT
from clinfer_training.assessment import HeldOut
from clinfer_training.symptoms.data import OTHER, Rows
from clinfer_training.symptoms.network import spread
from clinfer_training.symptoms.reports import keep_some
from clinfer_training.symptoms.simulation import Sources

REPORTS_PER_TEMPLATE = 20
QUESTIONS_ASKED = 3


@dataclass(frozen=True)
class Served:
    model: Graph
    questions: Graph

    def answer(self, reported: Rows, people: Array) -> HeldOut:
        return HeldOut(self._probabilities(reported.present), reported.labels, people)

    def interview(self, reported: Rows, people: Array, truth: Array) -> HeldOut:
        """Put the best question a few times; patients answer from their whole list, `truth`."""
        answers, has = reported.present.astype(np.uint8), spread(truth)
        rows = np.arange(len(answers))
        for _ in range(QUESTIONS_ASKED):
            worth = self.questions(answers=answers, probabilities=self._probabilities(answers))
            asked = worth["gains"].argmax(axis=1)
            answers[rows, asked] = np.where(has[rows, asked], PRESENT, DENIED)
        return HeldOut(self._probabilities(answers), reported.labels, people)

    def _probabilities(self, answers: Array) -> Array:
        return self.model(answers=answers.astype(np.uint8))["probabilities"]


def run_trials(served: Served, unseen: Sources, seed: int) -> dict[str, HeldOut]:
    random = np.random.default_rng(seed)
    template_people, wider_people = np.split(unseen.people, [len(unseen.templates)])
    repeats = np.repeat(np.arange(len(unseen.templates)), REPORTS_PER_TEMPLATE)
    whole, people = unseen.templates[repeats], template_people[repeats]
    two, three = (
        Rows(keep_some(whole.present, count, random), whole.labels, whole.sources)
        for count in (2, 3)
    )
    is_other = unseen.wider.labels == OTHER
    return {
        "whole templates": served.answer(unseen.templates, template_people),
        "three symptoms": served.answer(three, people),
        "two symptoms": served.answer(two, people),
        "two symptoms, then three questions": served.interview(two, people, whole.present),
        "wider set, the 41 diseases": served.answer(
            unseen.wider[~is_other], wider_people[~is_other]
        ),
        "wider set, unseen other diseases": served.answer(
            unseen.wider[is_other], wider_people[is_other]
        ),
    }


def joined(parts: list[HeldOut]) -> HeldOut:
    fields = zip(*((part.probabilities, part.labels, part.people) for part in parts), strict=True)
    probabilities, labels, people = map(np.concatenate, fields)
    return HeldOut(probabilities, labels, people)

"""Draws the claims beside our figures: python -m clinfer_training.claims REPORT.json..."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from clinfer.arrays import Array
from clinfer.card import Card, Figure
from clinfer.catalog import find_model
from clinfer.runtime import read_card
from clinfer_training import plots
from clinfer_training.reproduce import Reproduction

# Where each default model's card has its accuracy on the kind of input that the paper tests on.
ON_THE_PAPERS_INPUT = {
    "symptoms": ("whole templates", "accuracy"),
    "ecg": ("Mendeley, the paper's pages", "accuracy_of_four_classes"),
    "mri": ("one slice", "accuracy"),
    "fmri": ("first two minutes only", "accuracy"),
}


def comparable_accuracy(card: Card) -> Array:
    if card.task == "diabetes" and card.screening:  # the paper tests on balanced classes
        rates: Array = _ends(card.screening.sensitivity) + _ends(card.screening.specificity)
        return rates / 2
    measurement, figure = ON_THE_PAPERS_INPUT[card.task]
    return _ends(card.further[measurement].figures[figure])


def claims_chart(reproductions: Sequence[Reproduction]) -> str:
    rows = [reproduction.rows[0] for reproduction in reproductions]
    cards = [read_card(find_model(each.task, None, None)) for each in reproductions]
    series = {
        "claimed": np.array([[card.paper.claimed_accuracy] * 3 for card in cards]),
        "the paper's split": np.array([_ends(row.paper_split.figures["accuracy"]) for row in rows]),
        "by person": np.array([_ends(row.by_person.figures["accuracy"]) for row in rows]),
        "our default model": np.array([comparable_accuracy(card) for card in cards]),
    }
    return plots.accuracy_bars([each.task for each in reproductions], series)


def _ends(figure: Figure) -> Array:
    return np.array([figure.value, figure.low, figure.high])


if __name__ == "__main__":
    reports = (Path(path).read_bytes() for path in sys.argv[1:])
    print(claims_chart([Reproduction.model_validate_json(report) for report in reports]))

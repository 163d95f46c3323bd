"""The evaluation as one HTML page that loads nothing else."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape

import numpy as np

from clinfer.card import Figure
from clinfer_training import plots
from clinfer_training.assessment import SUBGROUP_FIGURES, HeldOut
from clinfer_training.evaluation.result import Evaluation

MAX_LISTED_INPUTS = 20
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2530; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem }
table { border-collapse: collapse; display: block; overflow-x: auto; font-size: .85rem }
th, td { text-align: left; padding: .3rem 1.2rem .3rem 0; border-bottom: 1px solid #dde2e8;
  font-variant-numeric: tabular-nums; vertical-align: top }
h2 { margin-top: 2rem; font-size: 1.2rem }
svg { max-width: 100%; height: auto }
"""


def html_report(result: Evaluation, site: HeldOut) -> str:
    title = escape(f"{result.task}/{result.model} {result.version} on your cases")
    sections = [*_summary(result), *_plots(result, site), *_subgroups(result), *_refusals(result)]
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{STYLE}</style><h1>{title}</h1>{''.join(sections)}</html>"
    )


def _summary(result: Evaluation) -> Iterator[str]:
    measured, rule = result.measured, result.uncertainty
    yield _paragraph(result.notice)
    yield _paragraph(
        f"Of {result.cases:,} cases, {measured.cases:,} from {measured.people:,} people are "
        f"measured and {sum(len(r.inputs) for r in result.refused):,} were refused. With refusals "
        f"counted as wrong, accuracy is {_shown(result.accuracy_with_refusals_wrong)}. "
        f"{result.repeats.identical:,} inputs repeat an earlier one, and "
        f"{result.repeats.near_identical:,} more nearly do."
    )
    copies = result.in_training
    yield _paragraph(
        f"{copies.identical:,} inputs are in the training data and {copies.near_identical:,} more "
        "nearly are. They are left out."
        if copies
        else "The figures hold only if the model was not trained on these people."
    )
    sides = f"{', '.join(result.condition)} against the rest" if result.condition else "class means"
    yield "<h2>Figures</h2>"
    yield _paragraph(f"95% intervals come from resampling people. Two-class figures are {sides}.")
    columns = {"your cases": measured.figures, "the model's card": result.card_figures}
    if result.measured_with_copies:
        columns["with the left-out cases"] = result.measured_with_copies.figures
    if result.recalibration:
        columns["recalibrated, cross-validated"] = result.recalibration.measured.figures
    yield _table(
        ["figure", *columns, "class frequencies alone"],
        (
            [name, *(_shown(c.get(name)) for c in columns.values()), result.baseline.get(name, "")]
            for name in measured.figures
        ),
    )
    yield _paragraph(
        f"{rule.share_uncertain:.0%} of answers are flagged uncertain. Accuracy is "
        f"{_shown(rule.accuracy_when_uncertain)} on those and {_shown(rule.accuracy_when_certain)} "
        "on the others."
    )
    if among := result.accuracy_among_labelled_classes:
        yield _paragraph(
            "Your labels lack some of the model's classes. The likeliest of those that you do have "
            f"is right with accuracy {among}."
        )
    if point := result.screening:
        yield _paragraph(
            f"Screening for {', '.join(point.classes)} at the card's threshold of "
            f"{point.threshold:.3f}: sensitivity {_shown(point.sensitivity)}, "
            f"specificity {_shown(point.specificity)}."
        )


def _plots(result: Evaluation, site: HeldOut) -> Iterator[str]:
    truth = np.eye(len(result.classes), dtype=bool)[site.labels]
    curves = {
        name: (truth[:, index], site.probabilities[:, index])
        for index, name in enumerate(result.classes)
        if 0 < truth[:, index].sum() < len(truth)
    }
    calibration = curves
    if len(curves) > plots.MAX_LEGEND:
        right = site.probabilities.argmax(axis=1) == site.labels
        calibration = {"the label": (right, site.probabilities.max(axis=1))}
    yield "<h2>Confusion matrix</h2>"
    yield plots.confusion_plot(np.array(result.confusion), result.classes)
    yield "<h2>ROC and calibration</h2>"
    yield plots.roc_plot(curves) + plots.calibration_plot(calibration)


def _subgroups(result: Evaluation) -> Iterator[str]:
    if result.subgroups:
        yield "<h2>Subgroups</h2>"
        yield _table(
            ["subgroup", "people", *SUBGROUP_FIGURES],
            (
                [name, f"{m.people:,}", *(_shown(m.figures.get(f)) for f in SUBGROUP_FIGURES)]
                for name, m in result.subgroups.items()
            ),
        )


def _refusals(result: Evaluation) -> Iterator[str]:
    yield "<h2>Refused inputs</h2>"
    rows = [
        [r.cause, f"{len(r.inputs):,}", r.example_detail, ", ".join(r.inputs[:MAX_LISTED_INPUTS])]
        for r in result.refused
    ]
    header = ["cause", "count", "message", f"the first {MAX_LISTED_INPUTS} (the JSON has all)"]
    yield _table(header, rows) if rows else _paragraph("None.")


def _shown(figure: Figure | None) -> str:
    return str(figure) if figure else "n/a"


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def row(tag: str, cells: Sequence[object]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

    return f"<table>{row('th', header)}{''.join(row('td', cells) for cells in rows)}</table>"

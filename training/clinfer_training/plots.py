"""The reports' plots, as SVG text."""

import io
from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

from clinfer.arrays import Array

Curves = Mapping[str, tuple[Array, Array]]  # name: (whether it was so, its probability)

MAX_LEGEND = 8
MAX_CLASSES_WITH_COUNTS = 12
CASES_A_BIN = 30


def roc_plot(curves: Curves) -> str:
    figure, axes = _unit_square("1 − specificity", "sensitivity")
    for name, (truth, risk) in curves.items():
        false_rate, true_rate, _ = roc_curve(truth, risk)
        axes.plot(false_rate, true_rate, label=name)
    return _with_legend(figure, axes, len(curves))


def calibration_plot(curves: Curves) -> str:
    figure, axes = _unit_square("stated probability", "observed share")
    for name, (truth, risk) in curves.items():
        bins = int(np.clip(len(truth) // CASES_A_BIN, 2, 10))
        observed, stated = calibration_curve(
            truth, risk.clip(0, 1), n_bins=bins, strategy="quantile"
        )
        axes.plot(stated, observed, marker="o", markersize=4, label=name)
    return _with_legend(figure, axes, len(curves))


def confusion_plot(matrix: Array, classes: Sequence[str]) -> str:
    side = max(4.6, 0.24 * len(classes))
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.add_subplot(xlabel="answer", ylabel="truth")
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(classes)), classes, rotation=45, ha="right", fontsize=8)
    axes.set_yticks(range(len(classes)), classes, fontsize=8)
    for (row, column), count in np.ndenumerate(matrix):
        small = len(classes) > MAX_CLASSES_WITH_COUNTS
        if count or not small:
            colour = "white" if shares[row, column] > 0.6 else "black"
            size = 6 if small else 9
            axes.text(column, row, f"{count:,}", ha="center", va="center", color=colour, size=size)
    return _svg(figure)


def accuracy_bars(groups: Sequence[str], series: Mapping[str, Array]) -> str:
    """Each series is (groups, 3): a value with its interval's ends."""
    figure = Figure(figsize=(8.5, 3.8), layout="constrained")
    axes = figure.add_subplot(ylabel="accuracy", ylim=(0, 1.05))
    width = 0.8 / len(series)
    colours = ["#c9ced6", "#e8a33d", "#4f86c6", "#2b7a5b"]
    for position, (name, figures) in enumerate(series.items()):
        value, low, high = figures.T
        places = np.arange(len(groups)) + (position - (len(series) - 1) / 2) * width
        errors = [value - low, high - value]
        axes.bar(places, value, width, yerr=errors, label=name, color=colours[position])
    axes.set_xticks(range(len(groups)), groups)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(series), frameon=False)
    return _svg(figure)


def _unit_square(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4.6, 4.6), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, xlim=(0, 1), ylim=(0, 1.01))
    axes.plot([0, 1], [0, 1], color="#999", linestyle=":")
    return figure, axes


def _with_legend(figure: Figure, axes: Axes, curves: int) -> str:
    if 0 < curves <= MAX_LEGEND:
        axes.legend(frameon=False, fontsize=8)
    return _svg(figure)


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "clinfer"}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type"]))
    return text.getvalue()[text.getvalue().index("<svg") :]

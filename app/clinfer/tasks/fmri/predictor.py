"""Reads a run, cleans it, checks that it is a brain's, and asks the model."""

from collections.abc import Sequence

import numpy as np

from clinfer.arrays import Array
from clinfer.errors import Unjudgeable
from clinfer.runtime import Model
from clinfer.tasks.base import FilePredictor
from clinfer.tasks.fmri import atlas
from clinfer.tasks.fmri.classifiers import NetworkClassifier, TangentClassifier
from clinfer.tasks.fmri.explain import explanation
from clinfer.tasks.fmri.reading import read_run
from clinfer.tasks.fmri.schema import FmriOptions, FmriPrediction
from clinfer.tasks.fmri.series import Series, clean
from clinfer.tasks.fmri.wavelets import correlation, morlet

SHORT_SECONDS = 180  # the shortest training run lasts 192 s


class FmriPredictor(FilePredictor[FmriOptions]):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        kind = TangentClassifier if self.card.recipe.name == "default" else NetworkClassifier
        self._classifier = kind(model.graphs["model"], model.arrays["features"])

    def predict(self, files: Sequence[bytes], options: FmriOptions) -> FmriPrediction:
        reading = read_run(files[0], options.tr)
        series = clean(reading.series)
        coefficients = morlet(series)
        correlations = correlation(coefficients)
        self._check_likeness(correlations)
        fields = self.answer(self._classifier.probabilities(coefficients))
        if options.explain:
            label = self.card.classes.index(fields["label"])
            evidence = self._classifier.evidence(coefficients, label)
            fields["explanation"] = explanation(evidence, correlations, series.seconds)
        return FmriPrediction(
            **fields,
            warnings=reading.warnings + _warnings(series),
            source=reading.source,
            tr=series.tr,
            frames=len(series.signals),
            regions=int(np.count_nonzero(~series.is_empty)),
        )

    def _check_likeness(self, correlations: Array) -> None:
        usual = self.model.arrays["usual"]
        if not likeness(correlations, usual["connections"]) >= usual["least_likeness"]:
            raise Unjudgeable(
                "unlike-a-brain",
                "These signals are not connected as a brain's AAL regions are: they may be noise, "
                "another atlas's regions, columns in another order, or a badly normalised run. "
                "Send resting-state signals of the 116 AAL regions, in the atlas's order.",
            )


def likeness(correlations: Array, usual_connections: Array) -> float:
    """The correlation between a run's connections and the usual ones."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.corrcoef(correlations[atlas.PAIRS], usual_connections)[0, 1])


def _warnings(series: Series) -> list[str]:
    warnings = []
    if empty := [atlas.NAMES[region] for region in np.flatnonzero(series.is_empty)]:
        warnings.append(f"These regions hold no signal: {', '.join(empty)}.")
    if series.seconds < SHORT_SECONDS:
        warnings.append("The run is shorter than any in training, so the answer is less reliable.")
    return warnings

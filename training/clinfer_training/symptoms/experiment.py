"""The paper's experiment: five networks, ELU against ReLU, and softmax against sigmoid."""

from dataclasses import replace

import numpy as np

from clinfer.arrays import Array
from clinfer_training.duplicates import Fingerprints
from clinfer_training.experiment import Experiment, Split, Variant
from clinfer_training.networks import run_network
from clinfer_training.recipe import Run
from clinfer_training.splits import inner_folds, person_folds
from clinfer_training.symptoms import data
from clinfer_training.symptoms.paper import HIDDEN_LAYERS, Settings, fit_network
from clinfer_training.symptoms.reports import keep_some


def paper_experiment(run: Run) -> Experiment:
    rows = data.read_tables(run).training
    templates, by_row = rows.templates, np.arange(len(rows))
    first = Settings(epochs=2 if run.quick else Settings.epochs)

    def variant(name: str, settings: Settings, named: int | None = None) -> Variant:
        def fit_and_score(train: Array, test: Array) -> Array:
            fit, validation = inner_folds(train, rows.labels, by_row, 5, run.seed)[0]
            network = fit_network(rows[fit], rows[validation], settings)
            asked = rows.present[test]
            if named:
                asked = keep_some(asked, named, np.random.default_rng(run.seed))
            return run_network(network, asked)

        is_claimed = settings.hidden in HIDDEN_LAYERS[::4] and name.startswith("layers")
        return Variant(name, fit_and_score, data.PAPER.claimed_accuracy if is_claimed else None)

    networks = [variant(f"layers {list(h)}", replace(first, hidden=h)) for h in HIDDEN_LAYERS]
    return Experiment(
        labels=rows.labels,
        people=templates,
        fingerprints=Fingerprints(rows.present, near=0.9),
        paper_split=Split("80/20 by row", person_folds(rows.labels, by_row, 5, run.seed)),
        person_split=Split("5-fold by template", person_folds(rows.labels, templates, 5, run.seed)),
        headline=networks[0],
        others=[
            *networks[1:],
            variant("ReLU", replace(first, activation="ReLU")),
            variant("sigmoid output", replace(first, output="sigmoid")),
            variant("tested on three symptoms", first, named=3),
        ],
    )

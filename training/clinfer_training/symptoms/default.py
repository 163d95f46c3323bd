"""The `default` recipe: learns from short, noisy reports and from diseases outside the 41."""

from dataclasses import asdict

import numpy as np

from clinfer.card import Calibration, Description
from clinfer.errors import SetupError
from clinfer.runtime import Graph
from clinfer_training.calibration import fit_calibration
from clinfer_training.duplicates import Fingerprints
from clinfer_training.export import TrainedModel
from clinfer_training.networks import run_network
from clinfer_training.recipe import Run
from clinfer_training.splits import person_folds, report_overlap
from clinfer_training.symptoms import data
from clinfer_training.symptoms.also_reported import also_reported
from clinfer_training.symptoms.data import CLASSES, OTHER, Rows
from clinfer_training.symptoms.network import Settings, export, fit, grouped
from clinfer_training.symptoms.reports import ranking_figures
from clinfer_training.symptoms.simulation import MIXTURE, Sources, simulate
from clinfer_training.symptoms.trials import Served, joined, run_trials

QUICK = Settings(folds=2, patients=20_000, held_out_patients=500, hidden=64, epochs=2)


def train_default(run: Run) -> TrainedModel:
    settings = QUICK if run.quick else Settings()
    sources = _sources(data.read_tables(run))
    rows = Rows.joined([sources.templates, sources.wider])
    strata = rows.labels + len(CLASSES) * (rows.sources != "")
    folds = person_folds(strata, sources.people, settings.folds, run.seed)
    report_overlap(Fingerprints(rows.present), folds)

    seen, unseen = ([sources.part(fold[side]) for fold in folds] for side in (0, 1))
    networks = [fit(part, settings, run.seed) for part in seen]
    # The model-labelled table stays out of the reports that are measured.
    nothing = np.zeros_like(also_reported())
    patients = [simulate(part, nothing, settings.held_out_patients, run.seed) for part in unseen]
    scores = [
        run_network(network, grouped(each.reported.present))
        for network, each in zip(networks, patients, strict=True)
    ]

    def calibration_without(left_out: int | None) -> Calibration:
        kept = [fold for fold in range(len(folds)) if fold != left_out]
        labels = np.concatenate([patients[fold].reported.labels for fold in kept])
        return fit_calibration(np.concatenate([scores[fold] for fold in kept]), labels)

    simulated, trials = [], []
    for fold, network in enumerate(networks):
        graphs = export(network, calibration_without(fold), seen[fold])
        served = Served(Graph(graphs["model"].onnx), Graph(graphs["questions"].onnx))
        simulated.append(served.answer(patients[fold].reported, patients[fold].people))
        trials.append(run_trials(served, unseen[fold], run.seed))
    pooled = {name: joined([each[name] for each in trials]) for name in trials[0]}
    return TrainedModel(
        description=_DESCRIPTION,
        settings=asdict(settings) | {"mixture": asdict(MIXTURE)},
        graphs=export(fit(sources, settings, run.seed), calibration_without(None), sources),
        held_out=joined(simulated),
        further={
            name: ranking_figures(cases) for name, cases in pooled.items() if len(cases.labels)
        },
    )


def _sources(tables: data.Tables) -> Sources:
    templates, wider = tables.training.distinct(), tables.wider
    if len(np.unique(wider.sources[wider.labels == OTHER])) < Settings.folds:
        raise SetupError(
            "The default recipe also needs the wider set: a table with a `source_disease` column "
            "and rows labelled `other`. See docs/symptoms.md."
        )
    groups = np.where(wider.labels == OTHER, wider.sources, wider.templates.astype(str))
    people = np.unique(groups, return_inverse=True)[1] + len(templates)
    return Sources(templates, wider, np.concatenate([np.arange(len(templates)), people]))


_DESCRIPTION = Description(
    purpose="Which of 41 diseases, or another, fits the few symptoms that a patient names.",
    cautions=[
        *data.CAUTIONS,
        "`other` is any disease outside the 41, stroke included. It never means that all is well.",
        "About a quarter of patients are assumed to have another disease, some of them one that "
        "looks just like one of the 41.",
        "The mixture of simulated patients was chosen from a dozen on these same folds, so the "
        "figures are a little optimistic.",
        "A model-labelled table adds textbook symptoms that the templates lack. Its effect is not "
        "measured.",
    ],
    classes=CLASSES,
    input="Symptoms by name, or the data set's 132 columns, and optionally those denied. "
    "Near-synonyms are one input.",
    data=[data.TEMPLATES, data.WIDER],
    split="5-fold by template, and for `other` by whole source disease. The figures are for "
    "simulated short and noisy reports; each fold is calibrated on the other four. The shipped "
    "network is then fitted on everything.",
    paper=data.PAPER,
    departures=[
        "It is trained on reports with dropped and stray symptoms, and on the wider set.",
        "It has the class `other`, reads near-synonyms as one, and uses denied symptoms.",
    ],
    parameters={"uses_absent": True},
)

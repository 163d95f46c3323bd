"""The `default` recipe: learns from short, noisy reports and from diseases outside the 41."""

from dataclasses import asdict
from functools import partial

import numpy as np
from torch import nn

from clinfer.arrays import Array
from clinfer.card import Calibration, Description
from clinfer.errors import SetupError
from clinfer.runtime import Graph
from clinfer_training.assessment import HeldOut
from clinfer_training.calibration import fit_calibration
from clinfer_training.duplicates import Fingerprints
from clinfer_training.export import ExportedGraph, TrainedModel
from clinfer_training.nested import FEWEST_FOLDS, NestedFits
from clinfer_training.networks import run_network
from clinfer_training.recipe import Run
from clinfer_training.splits import person_folds, report_overlap
from clinfer_training.symptoms import data
from clinfer_training.symptoms.also_reported import also_reported
from clinfer_training.symptoms.data import CLASSES, OTHER, Rows
from clinfer_training.symptoms.network import Settings, export, fit, grouped
from clinfer_training.symptoms.reports import ranking_figures, ranking_outcomes
from clinfer_training.symptoms.simulation import MIXTURES, Mixture, Patients, Sources, simulate
from clinfer_training.symptoms.trials import Served, joined, run_trials

QUICK = Settings(folds=FEWEST_FOLDS, patients=20_000, held_out_patients=500, hidden=64, epochs=2)
# A fold takes the first mixture that is confidently wrong for no more of the unseen diseases.
MOST_CONFIDENTLY_WRONG = 0.03


def train_default(run: Run) -> TrainedModel:
    settings, mixtures = (QUICK, MIXTURES[-1:]) if run.quick else (Settings(), MIXTURES)
    sources = _sources(data.read_tables(run))
    rows = Rows.joined([sources.templates, sources.wider])
    strata = rows.labels + len(CLASSES) * (rows.sources != "")
    folds = person_folds(strata, sources.people, settings.folds, run.seed)
    report_overlap(Fingerprints(rows.present), folds)

    def network_of(mixture: Mixture, train: Array) -> nn.Sequential:
        return fit(sources.part(train), mixture, settings, run.seed)

    def patients_of(mixture: Mixture, part: Array) -> Patients:
        """The model-labelled table stays out of the reports that calibrate or are measured."""
        nothing = np.zeros_like(also_reported())
        return simulate(sources.part(part), mixture, nothing, settings.held_out_patients, run.seed)

    fits = {mixture: NestedFits(folds, partial(network_of, mixture)) for mixture in mixtures}

    def chosen(train: Array) -> tuple[Mixture, dict[str, ExportedGraph]]:
        for mixture in mixtures:
            inner = fits[mixture].inner(train)
            reports = [patients_of(mixture, part).reported for _, part in inner]
            calibration = fit_calibration(
                np.concatenate([_scores(n, r) for (n, _), r in zip(inner, reports, strict=True)]),
                Rows.joined(reports).labels,
            )
            wrong = [_confidently_wrong(n, calibration, sources.part(part)) for n, part in inner]
            if np.concatenate(wrong).mean() <= MOST_CONFIDENTLY_WRONG:
                break
        return mixture, export(fits[mixture].on(train), calibration, sources.part(train))

    simulated, trials = [], []
    for train, test in folds:
        mixture, graphs = chosen(train)
        served = Served(Graph(graphs["model"].onnx), Graph(graphs["questions"].onnx))
        patients = patients_of(mixture, test)
        simulated.append(served.answer(patients.reported, patients.people))
        trials.append(run_trials(served, sources.part(test), run.seed))
    pooled = {name: joined([each[name] for each in trials]) for name in trials[0]}
    mixture, graphs = chosen(np.arange(len(rows)))
    return TrainedModel(
        description=_DESCRIPTION,
        settings=asdict(settings) | {"mixture": asdict(mixture)},
        graphs=graphs,
        held_out=joined(simulated),
        further={
            name: ranking_figures(cases) for name, cases in pooled.items() if len(cases.labels)
        },
    )


def _scores(network: nn.Module, rows: Rows) -> Array:
    return run_network(network, grouped(rows.present), batch_size=8192)


def _confidently_wrong(network: nn.Module, calibration: Calibration, unseen: Sources) -> Array:
    others = unseen.wider[unseen.wider.labels == OTHER]
    answers = HeldOut(
        calibration.of_scores(_scores(network, others)), others.labels, others.sources
    )
    return ranking_outcomes(answers)["confidently_wrong"]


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
        "A model-labelled table adds textbook symptoms that the templates lack. Its effect is not "
        "measured.",
    ],
    classes=CLASSES,
    input="Symptoms by name, or the data set's 132 columns, and optionally those denied. "
    "Near-synonyms are one input.",
    data=[data.TEMPLATES, data.WIDER],
    split="Nested 5-fold by template, and for `other` by whole source disease: each fold's mixture "
    "of simulated patients and its calibration come from a cross-validation of the other four. The "
    "figures are for simulated short and noisy reports. The shipped network is then chosen and "
    "fitted in the same way, on everything.",
    paper=data.PAPER,
    departures=[
        "It is trained on reports with dropped and stray symptoms, and on the wider set.",
        "It has the class `other`, reads near-synonyms as one, and uses denied symptoms.",
    ],
    parameters={"uses_absent": True},
)

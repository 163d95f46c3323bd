"""The `default` recipe: an ensemble that learns from PTB-XL's signals and digitised pages."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
from torch import nn

from clinfer.arrays import Array
from clinfer.errors import SetupError
from clinfer.runtime import Graph
from clinfer.tasks.ecg.classes import CLASSES, INFARCTION, PAPER_CLASSES
from clinfer.tasks.ecg.features import features_of
from clinfer.tasks.ecg.leads import Leads
from clinfer_training.assessment import HeldOut, operating_point
from clinfer_training.calibration import threshold_for_sensitivity
from clinfer_training.ecg import figures
from clinfer_training.ecg.cards import DEFAULT_DESCRIPTION, SENSITIVITY
from clinfer_training.ecg.ensemble import OUTPUTS, Ensemble, Rule, fit_joining
from clinfer_training.ecg.examples import Examples, page_examples, record_examples
from clinfer_training.ecg.figures import IS_INFARCTION, Answers
from clinfer_training.ecg.fitting import Settings, trained_network
from clinfer_training.ecg.pages import DigitisedPages, digitise_pages
from clinfer_training.ecg.ptbxl import CALIBRATION_FOLD, TEST_FOLD, Records, find_ptbxl, read_ptbxl
from clinfer_training.ecg.render import synthetic_ecg
from clinfer_training.ecg.segmenter import pretrained_segmenter
from clinfer_training.export import ExportedGraph, TrainedModel
from clinfer_training.nested import FEWEST_FOLDS, NestedFits
from clinfer_training.networks import export_network, run_network
from clinfer_training.recipe import Run
from clinfer_training.splits import person_folds, report_overlap

# Of the pages. A network leaves out each pair of folds. A fold is measured on the four networks
# that never saw it, which are calibrated on the other fold that each left out. All ten are shipped.
FOLDS = 5
QUICK_RECORDS_PER_FOLD = 8


@dataclass(frozen=True)
class Finished:
    graph: ExportedGraph
    threshold: float
    rule: Rule


def train_default(run: Run) -> TrainedModel:
    settings = Settings(epochs=1) if run.quick else Settings()
    segmenter = pretrained_segmenter()
    records = read_ptbxl(find_ptbxl(run.data), QUICK_RECORDS_PER_FOLD if run.quick else None)
    if not {1, CALIBRATION_FOLD, TEST_FOLD} <= set(records.folds):
        raise SetupError("PTB-XL needs records of fold 1 to train, 9 to calibrate and 10 to test.")
    pages = digitise_pages(run, PAPER_CLASSES, segmenter.onnx)
    count = FEWEST_FOLDS if run.quick else FOLDS
    folds = person_folds(pages.labels, pages.people, count, run.seed)
    report_overlap(pages.fingerprints, folds)

    from_records = record_examples(run, records)
    from_pages = page_examples(run, pages, like=from_records)
    training = from_records.select(records.folds < CALIBRATION_FOLD)
    held = from_records.select(records.folds == CALIBRATION_FOLD)
    networks: list[nn.Module] = []

    def fit(chosen: Array) -> nn.Module:
        examples = training.plus(from_pages.select(chosen[pages.read[chosen]]))
        networks.append(trained_network(run, examples, settings, len(networks)))
        return networks[-1]

    def finished(members: Sequence[nn.Module], seen: Array, scores: Array) -> Finished:
        """`scores` are for the pages `seen`, from networks that left each out."""
        read, held_scores = pages.read[seen], _mean_scores(members, held)
        joining = fit_joining(scores[read], pages.labels[seen][read], held_scores, held)
        threshold = _screening_threshold(
            (joining.probabilities(held_scores), held.allowed),
            (joining.probabilities(scores[read]), from_pages.allowed[seen][read]),
        )
        graph = export_network(
            Ensemble(members, joining),
            features_of(Leads(synthetic_ecg(np.random.default_rng(0)))).inputs(),
            check_on=held.select(np.arange(len(held))[:64]).inputs(),
            outputs=OUTPUTS,
        )
        return Finished(graph, threshold, joining.rule)

    fits = NestedFits(folds, fit)
    page_answers, left_out = figures.no_answers(len(pages)), []
    for train, test in folds:
        members = [network for network, _ in fits.inner(train)]
        scores = fits.inner_scores(train, lambda n, own: _mean_scores([n], from_pages.select(own)))
        model = finished(members, train, scores)
        page_answers.fill(test, Graph(model.graph.onnx), model.threshold, pages.millivolts[test])
        left_out.append(_mean_scores(members, from_pages.select(test)))
    model = finished(networks, np.concatenate([test for _, test in folds]), np.vstack(left_out))

    tested = records.select(records.folds == TEST_FOLD)
    read = figures.read_rendered(run, tested, segmenter.onnx) | {"waveform": tested.millivolts}
    graph = Graph(model.graph.onnx)
    answers = {name: figures.answers_of(graph, model.threshold, mv) for name, mv in read.items()}
    held_out = _held_out(tested, answers["clean"], pages, page_answers)
    return TrainedModel(
        description=DEFAULT_DESCRIPTION,
        settings={"networks": len(networks), **asdict(model.rule), **asdict(settings)},
        graphs={"model": model.graph, "segmenter": segmenter},
        held_out=held_out,
        screening=operating_point(held_out, CLASSES, INFARCTION, model.threshold),
        further={
            **figures.record_figures(tested, read, answers),
            **figures.page_figures(pages, page_answers),
            **figures.standard_figures(tested, answers["clean"], pages, page_answers),
            **figures.called_normal(held_out),
        },
    )


def _mean_scores(networks: Sequence[nn.Module], examples: Examples) -> Array:
    scores: Array = np.mean([run_network(n, *examples.inputs().values()) for n in networks], axis=0)
    return scores


def _screening_threshold(*data_sets: tuple[Array, Array]) -> float:
    """The one that reaches the sensitivity in each set of probabilities and allowed classes."""
    return min(
        threshold_for_sensitivity(probabilities[:, IS_INFARCTION].sum(axis=1), ill, SENSITIVITY)
        for probabilities, allowed in data_sets
        if (ill := allowed @ IS_INFARCTION).any()
    )


def _held_out(
    records: Records, record_answers: Answers, pages: DigitisedPages, page_answers: Answers
) -> HeldOut:
    """The answered pages of both sets."""
    given = np.r_[record_answers.given, page_answers.given]
    unknown = [""] * len(pages)
    ages = [records.age < 50, records.age < 70, records.age >= 70]
    subgroups = {
        "data": np.repeat(["PTB-XL", "Mendeley"], [len(records), len(pages)]),
        "sex": np.append(np.where(records.female, "female", "male"), unknown),
        "age": np.append(np.select(ages, ["under 50", "50 to 69", "70 and over"], ""), unknown),
    }
    return HeldOut(
        probabilities=np.r_[record_answers.probabilities, page_answers.probabilities][given],
        labels=np.r_[records.labels, pages.labels][given],
        people=np.r_[records.people, -1 - pages.people][given],
        subgroups={name: values[given] for name, values in subgroups.items()},
        thresholds=np.r_[record_answers.threshold, page_answers.threshold][given],
    )

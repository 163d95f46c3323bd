"""Labelled runs, read and cleaned by the service's own code."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from clinfer.arrays import Array
from clinfer.errors import Refusal, SetupError
from clinfer.parallel import map_in_order
from clinfer.tasks.fmri import atlas
from clinfer.tasks.fmri.reading import read_run
from clinfer.tasks.fmri.series import LEAST_SECONDS, Series, clean
from clinfer.tasks.fmri.wavelets import correlation, morlet
from clinfer_training.cases import Cohort, FileCase
from clinfer_training.duplicates import Fingerprints
from clinfer_training.fmri.files import RunFile, find_runs
from clinfer_training.recipe import Run

QUICK_RUNS = 60
NEAR_COPY = 0.8  # in ABIDE two pairs of runs pass 0.9, and no other pair 0.6


@dataclass(frozen=True)
class Runs:
    coefficients: list[Array]
    beginnings: list[Array]  # the coefficients of the first two minutes alone
    seconds: Array
    correlations: Array
    labels: Array
    people: Array  # copies of one run count as one person
    subgroups: dict[str, Array]

    @property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints(self.correlations[:, *atlas.PAIRS], NEAR_COPY)

    def coefficients_of(self, chosen: Array) -> list[Array]:
        return [self.coefficients[run] for run in chosen]

    def beginnings_of(self, chosen: Array) -> list[Array]:
        return [self.beginnings[run] for run in chosen]


def read_runs(run: Run, classes: list[str]) -> Runs:
    """Runs that the service would refuse are left out, and counted."""
    files = _files(run, classes)
    outcomes = list(_cleaned_runs(run, files))
    refusals = Counter(outcome.detail for outcome in outcomes if isinstance(outcome, Refusal))
    for detail, count in refusals.items():
        tqdm.write(f"Left out {count:,} runs: {detail}")
    files = [f for f, outcome in zip(files, outcomes, strict=True) if isinstance(outcome, Series)]
    labels = np.array([classes.index(file.label) for file in files], int)
    if len(set(labels)) < 2:
        raise SetupError(f"Training needs usable runs of two or more of {', '.join(classes)}.")
    series = [outcome for outcome in outcomes if isinstance(outcome, Series)]
    coefficients = list(map(morlet, series))
    correlations = np.array(list(map(correlation, coefficients)))
    fingerprints = Fingerprints(correlations[:, *atlas.PAIRS], NEAR_COPY)
    people = fingerprints.merge_people([file.person for file in files])
    subgroups = {name: np.array(values) for name, values in _subgroups(files).items()}
    beginnings, seconds = list(map(_beginning, series)), np.array([s.seconds for s in series])
    return Runs(coefficients, beginnings, seconds, correlations, labels, people, subgroups)


def cohort(run: Run, classes: list[str]) -> Cohort:
    files = _files(run, classes)
    vectors = np.zeros((len(files), len(atlas.PAIRS[0])), np.float32)
    for at, outcome in enumerate(_cleaned_runs(run, files)):
        if isinstance(outcome, Series):
            vectors[at] = correlation(morlet(outcome))[atlas.PAIRS]
        else:  # so that refused runs are not taken for copies of each other
            vectors[at] = np.random.default_rng(at).normal(scale=0.2, size=vectors.shape[1])
    return Cohort(
        inputs=[FileCase((f.path,), {} if f.tr is None else {"tr": f.tr}) for f in files],
        labels=[file.label for file in files],
        people=[file.person for file in files],
        fingerprints=Fingerprints(vectors, NEAR_COPY),
        subgroups=_subgroups(files),
    )


def _files(run: Run, classes: list[str]) -> list[RunFile]:
    files = find_runs(run.data, run.manifest, classes)
    if run.quick:
        chosen = np.random.default_rng(run.seed).permutation(len(files))[:QUICK_RUNS]
        return [files[at] for at in sorted(chosen)]
    return files


def _cleaned_runs(run: Run, files: Sequence[RunFile]) -> Iterable[Series | Refusal]:
    uploads = ((file.path.read_bytes(), file.tr) for file in files)
    return tqdm(map_in_order(_cleaned, uploads, run.scheduler), desc="runs", total=len(files))


def _cleaned(upload: tuple[bytes, float | None]) -> Series | Refusal:
    try:
        return clean(read_run(*upload).series)
    except Refusal as refusal:
        return refusal.detached()


def _beginning(series: Series) -> Array:
    """The shortest part of a run that the service accepts."""
    frames = math.ceil(LEAST_SECONDS / series.tr)
    return morlet(clean(Series(series.signals[:frames], series.tr)))


def _subgroups(files: Sequence[RunFile]) -> dict[str, list[str]]:
    names = files[0].subgroups
    return {name: [file.subgroups[name] for file in files] for name in names}

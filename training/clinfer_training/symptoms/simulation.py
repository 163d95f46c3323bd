"""The patients that the default model learns from, simulated from the templates and wider set."""

from dataclasses import dataclass

import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.symptoms.vocabulary import GROUP, NAMES
from clinfer_training.symptoms.data import OTHER, Rows
from clinfer_training.symptoms.reports import add_strays, keep_some


@dataclass(frozen=True)
class Mixture:
    other: float = 0.15  # the share of patients with none of the 41 diseases
    unrelated: float = 0.15  # of those, the share with symptoms drawn at random
    whole: float = 0.12  # of the rest, the share who name a whole template
    wider: float = 0.2  # or a row of the wider set, where it has the disease
    blended: float = 0.15  # or some symptoms from each source
    # A disease that no data set lists can look just like one of the 41. This is its chance for one
    # symptom, the factor for each further one, and its least chance while every symptom named is
    # one that other diseases are known to have.
    lookalike: float = 0.3
    lookalike_decay: float = 0.5
    ordinary_lookalike: float = 0.32
    mean_named: float = 3.5
    mean_strays: float = 0.25


# What each fold chooses from, the boldest first.
MIXTURES = (
    Mixture(lookalike=0, ordinary_lookalike=0),
    Mixture(ordinary_lookalike=0.2),
    Mixture(),
    Mixture(other=0.2, ordinary_lookalike=0.36),
)


@dataclass(frozen=True)
class Sources:
    templates: Rows
    wider: Rows
    # For each row of both: its template, or for `other` the disease that it was generated from.
    people: Array

    def part(self, rows: Array) -> "Sources":
        count = len(self.templates)
        templates, wider = rows[rows < count], rows[rows >= count] - count
        return Sources(self.templates[templates], self.wider[wider], self.people[rows])


@dataclass(frozen=True)
class Patients:
    reported: Rows
    people: Array  # of the rows that they came from


def simulate(sources: Sources, mixture: Mixture, extra: Array, count: int, seed: int) -> Patients:
    """`extra` is (classes, symptoms): further symptoms for the blended reports."""
    templates, wider = sources.templates, sources.wider
    random = np.random.default_rng(seed)
    others = round(count * mixture.other)
    parts = [
        _known(templates, wider, mixture, extra, count - others, random),
        _other(len(templates), wider, mixture, others, random),
    ]
    present, labels, origins = map(np.concatenate, zip(*parts, strict=True))
    # Common symptoms stray most, but any can.
    weights = np.sqrt(wider.present.mean(axis=0) + templates.present.mean(axis=0) + 0.01)
    strays = random.poisson(mixture.mean_strays, count) * (present.sum(axis=1) > 1)
    present = add_strays(present, strays, weights, random)
    return Patients(Rows(present, labels, np.full(count, "")), sources.people[origins])


def source_weights(rows: Rows) -> Array:
    """Rare diseases have few rows, and would vanish beside those with hundreds."""
    _, source, counts = np.unique(rows.sources, return_inverse=True, return_counts=True)
    weights: Array = counts[source] ** -0.5
    weights /= weights.sum()
    return weights


def _known(
    templates: Rows,
    wider: Rows,
    mixture: Mixture,
    extra: Array,
    count: int,
    random: np.random.Generator,
) -> tuple[Array, Array, Array]:
    labels = random.choice(np.unique(templates.labels), count)
    origins = _draw_by_label(templates.labels, labels, random)
    twins = _draw_by_label(wider.labels, labels, random)
    twin = wider.present[twins] & (twins >= 0)[:, None]
    shares = [mixture.whole, mixture.wider, mixture.blended]
    kind = np.searchsorted(np.cumsum(shares), random.random(count))
    is_wider, is_blended = (kind == 1) & (twins >= 0), kind == 2

    pool = templates.present[origins] | (is_blended[:, None] & (twin | extra[labels]))
    named = 1 + random.poisson(mixture.mean_named - 1 + is_blended)
    present = keep_some(pool, np.where(kind == 0, len(NAMES), named), random)
    present[is_wider] = twin[is_wider]
    telling = ~np.isin(GROUP, GROUP[wider.present[wider.labels == OTHER].any(axis=0)])
    lookalike = np.maximum(
        mixture.lookalike * mixture.lookalike_decay ** (present.sum(axis=1) - 1),
        mixture.ordinary_lookalike * ~present[:, telling].any(axis=1),
    )
    labels[(kind != 0) & (random.random(count) < lookalike)] = OTHER
    return present, labels, np.where(is_wider, len(templates) + twins, origins)


def _other(
    first: int, wider: Rows, mixture: Mixture, count: int, random: np.random.Generator
) -> tuple[Array, Array, Array]:
    """The wider set lacks 50 of the symptoms. Without the unrelated ones, any of those would be
    proof of one of the 41 diseases."""
    candidates = np.flatnonzero(wider.labels == OTHER)
    rows = random.choice(candidates, count, p=source_weights(wider[candidates]))
    is_unrelated = random.random(count) < mixture.unrelated
    present = keep_some(wider.present[rows], np.where(is_unrelated, 1, len(NAMES)), random)
    present &= ~(is_unrelated & (random.random(count) < 0.5))[:, None]
    strays = is_unrelated * (1 + random.poisson(1.2, count))
    present = add_strays(present, strays, np.ones(len(NAMES)), random)
    return present, np.full(count, OTHER), first + rows


def _draw_by_label(labels: Array, wanted: Array, random: np.random.Generator) -> Array:
    """For each wanted label, one of the rows that have it; −1 if none does."""
    order = np.argsort(labels, kind="stable")
    first, end = (np.searchsorted(labels[order], wanted, side) for side in ("left", "right"))
    places = first + (random.random(len(wanted)) * (end - first)).astype(int)
    return np.where(end > first, np.append(order, -1)[places], -1)

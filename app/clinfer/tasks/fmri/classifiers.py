"""The two kinds of model: each takes Morlet coefficients, and can say what weighed with it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from clinfer.arrays import Array, log_probabilities
from clinfer.runtime import Graph
from clinfer.tasks.fmri import atlas
from clinfer.tasks.fmri.wavelets import SAMPLE_SECONDS, correlation, measured_pairs, shrunk, tangent

STEP_SAMPLES = 6  # the network reads clips of four steps of 30 s
CLIP_STEPS = 4
MOST_SPANS = 12
REGIONS_TO_PAIR = 10  # the network's connections are sought among its weightiest regions


@dataclass(frozen=True)
class Evidence:
    """Log odds in favour of one class."""

    regions: Array
    connections: Array  # in the order of `atlas.PAIRS`
    spans: list[tuple[range, float]]  # by the wavelet samples in each


class Classifier(ABC):
    def __init__(self, graph: Graph, learned: Mapping[str, Array]) -> None:
        self._graph = graph
        self._learned = learned

    @abstractmethod
    def probabilities(self, coefficients: Array) -> Array: ...

    @abstractmethod
    def evidence(self, coefficients: Array, label: int) -> Evidence: ...


class TangentClassifier(Classifier):
    """Linear in the tangent space, so each connection's share of the log odds is exact."""

    def probabilities(self, coefficients: Array) -> Array:
        return self._run(coefficients)["probabilities"]

    def evidence(self, coefficients: Array, label: int) -> Evidence:
        outputs = self._run(coefficients)
        connections = outputs["contributions"] * (1 if label else -1)
        ends = np.concatenate(atlas.PAIRS)
        whole = _log_odds(outputs["probabilities"], label)
        spans = [
            (span, whole - _log_odds(self.probabilities(np.delete(coefficients, span, 0)), label))
            for span in _even_ranges(len(coefficients), _span_count(coefficients))
        ]
        return Evidence(np.bincount(ends, np.tile(connections / 2, 2)), connections, spans)

    def _run(self, coefficients: Array) -> dict[str, Array]:
        outputs = self._graph(**tangent_inputs(coefficients, self._learned))
        return {name: values[0] for name, values in outputs.items()}


class NetworkClassifier(Classifier):
    """The paper's network. A part is weighed by putting the training average in its place."""

    def probabilities(self, coefficients: Array) -> Array:
        return self._run(self._tokens(coefficients))

    def evidence(self, coefficients: Array, label: int) -> Evidence:
        tokens = self._tokens(coefficients)
        whole = _log_odds(self._run(tokens), label)

        def weight(part: tuple[slice | range, slice | int | list[int]], change: Array) -> float:
            altered = tokens.copy()
            altered[part] -= change
            return whole - _log_odds(self._run(altered), label)

        always = slice(None)
        regions = np.array([weight((always, r), tokens[:, r]) for r in range(atlas.REGIONS)])
        connections = np.zeros((atlas.REGIONS, atlas.REGIONS))
        for first, second in combinations(np.sort(np.argsort(-abs(regions))[:REGIONS_TO_PAIR]), 2):
            share = self._share_of_tokens(coefficients, first, second)
            connections[first, second] = weight((always, [first, second]), share)
        steps = steps_of(coefficients)
        spans = [
            (range(steps[s[0]].start, steps[s[-1]].stop), weight((s, always), tokens[s]))
            for s in _even_ranges(len(steps), _span_count(coefficients))
        ]
        return Evidence(regions, connections[atlas.PAIRS], spans)

    def _tokens(self, coefficients: Array) -> Array:
        return region_tokens(coefficients, self._learned["components"], self._learned["mean"])

    def _run(self, tokens: Array) -> Array:
        probabilities: Array = self._graph(**network_inputs(tokens))["probabilities"][0]
        return probabilities

    def _share_of_tokens(self, coefficients: Array, first: int, second: int) -> Array:
        """What one connection adds to its two regions' tokens: (steps, 2, components)."""
        cross_power = (coefficients[..., first] * coefficients[..., second].conj()).real
        by_step = np.array([cross_power[step].mean(axis=0) for step in steps_of(coefficients)])
        excess = by_step - self._learned["cross_power"][first, :, second]
        return np.tensordot(excess, self._learned["components"][:, [second, first]], 1)


def tangent_inputs(coefficients: Array, learned: Mapping[str, Array]) -> dict[str, Array]:
    matrix = shrunk(correlation(coefficients), float(learned["shrinkage"]))
    return {
        "connections": tangent(matrix, learned["whitener"])[None],
        "measured": measured_pairs(matrix)[None],
        "seconds": np.array([len(coefficients) * SAMPLE_SECONDS], np.float32),
    }


def network_inputs(tokens: Array) -> dict[str, Array]:
    seconds = len(tokens) * STEP_SAMPLES * SAMPLE_SECONDS
    return {"clips": clips_of(tokens)[None], "seconds": np.array([seconds], np.float32)}


def steps_of(coefficients: Array) -> list[range]:
    return _even_ranges(len(coefficients), round(len(coefficients) / STEP_SAMPLES))


def region_tokens(coefficients: Array, components: Array, mean: Array) -> Array:
    """(steps, regions, components): the PCA of each region's cross-power with every region.

    `components` is (levels, regions, components). Projecting before multiplying gives the same
    as forming each step's cross-power, at a fraction of the work.
    """
    parts = np.stack([coefficients.real, coefficients.imag], axis=1)
    projected = (parts.swapaxes(1, 2) @ components).swapaxes(1, 2)
    tokens = [
        np.tensordot(parts[step], projected[step], ([0, 1, 2], [0, 1, 2])) / len(step)
        for step in steps_of(coefficients)
    ]
    centred: Array = (np.array(tokens) - mean).astype(np.float32)
    centred[:, ~coefficients.any(axis=(0, 1))] = 0  # an empty region counts as an average one
    return centred


def clips_of(tokens: Array) -> Array:
    """Every four steps in a row: (clips, steps, regions, components)."""
    return np.moveaxis(sliding_window_view(tokens, CLIP_STEPS, axis=0), -1, 1).copy()


def _span_count(coefficients: Array) -> int:
    return min(len(steps_of(coefficients)), MOST_SPANS)


def _even_ranges(length: int, count: int) -> list[range]:
    return [range(length * part // count, length * (part + 1) // count) for part in range(count)]


def _log_odds(probabilities: Array, label: int) -> float:
    others = np.delete(probabilities, label).sum()
    return float(log_probabilities(probabilities[label]) - log_probabilities(others))

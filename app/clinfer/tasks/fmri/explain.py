"""Names the regions, connections and time spans that weighed most."""

import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.fmri import atlas
from clinfer.tasks.fmri.classifiers import Evidence
from clinfer.tasks.fmri.schema import Connection, FmriExplanation, Region, TimeSpan, WeighedRegion

REGIONS_SHOWN = 10
CONNECTIONS_SHOWN = 20


def explanation(evidence: Evidence, correlations: Array, seconds: float) -> FmriExplanation:
    first, second = atlas.PAIRS
    regions, connections = evidence.regions, evidence.connections
    sample_seconds = seconds / evidence.spans[-1][0].stop
    return FmriExplanation(
        regions=[
            WeighedRegion(**dict(_region(region)), weight=round(float(regions[region]), 5))
            for region in _largest(regions, REGIONS_SHOWN)
        ],
        connections=[
            Connection(
                regions=(_region(first[pair]), _region(second[pair])),
                correlation=round(float(correlations[first[pair], second[pair]]), 3),
                weight=round(float(connections[pair]), 5),
            )
            for pair in _largest(connections, CONNECTIONS_SHOWN)
        ],
        time_spans=[
            TimeSpan(
                start_s=round(span.start * sample_seconds, 1),
                end_s=round(span.stop * sample_seconds, 1),
                weight=round(weight, 5),
            )
            for span, weight in sorted(evidence.spans, key=lambda item: -abs(item[1]))
        ],
    )


def _largest(weights: Array, count: int) -> list[int]:
    return [at for at in np.argsort(-np.abs(weights))[:count].tolist() if weights[at]]


def _region(region: int) -> Region:
    return Region(name=atlas.NAMES[region], mni=atlas.CENTRES_MM[region].tolist())

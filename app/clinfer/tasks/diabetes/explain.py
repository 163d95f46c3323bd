"""Shares a probability among the fields that were given."""

from collections.abc import Callable

import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.diabetes.records import FIELDS
from clinfer.tasks.diabetes.schema import Contribution, DiabetesExplanation, Person

NOTE = (
    "These are associations in a telephone survey, not causes and not advice. Heavy drinking and "
    "having had no cholesterol check, for example, go with less diagnosed diabetes there."
)
NEGLIGIBLE = 0.0005

# When each field is revealed, in 32 fixed orders and their reverses.
_TURNS = np.random.default_rng(0).random((32, len(FIELDS))).argsort(axis=1)
_TURNS = np.concatenate([_TURNS, len(FIELDS) - 1 - _TURNS])
_IS_REVEALED = _TURNS[:, None, :] < np.arange(len(FIELDS) + 1)[:, None]


def explain(
    features: Array, reference: Array, risk_of: Callable[[Array], Array]
) -> DiabetesExplanation:
    """Sampled Shapley values: they add up to the record's risk minus the reference's."""
    steps = np.where(_IS_REVEALED, features, reference)
    risks = risk_of(steps.reshape(-1, len(FIELDS))).reshape(len(_TURNS), -1)
    shares = np.take_along_axis(np.diff(risks), _TURNS, axis=1).mean(axis=0)
    given = [place for place in np.argsort(-np.abs(shares)) if not np.isnan(features[place])]
    contributions = [_contribution(FIELDS[place], float(shares[place])) for place in given]
    return DiabetesExplanation(baseline=risks[0, 0], contributions=contributions, note=NOTE)


def _contribution(field: str, share: float) -> Contribution:
    title = Person.model_fields[field].title or field
    direction = "higher" if share > 0 else "lower"
    size = f"a probability {abs(share) * 100:.1f} percentage points {direction}"
    change = size if abs(share) >= NEGLIGIBLE else "almost no change"
    text = f"The answer for {title.lower()} is associated with {change}."
    return Contribution(field=field, title=title, contribution=share, text=text)

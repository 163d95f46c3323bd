"""The symptoms that the models know, and every name for them.

symptoms.tsv is in the order of the data set's columns, which stored models depend on. Its
synonyms, `same_as` groups and `urgent` marks are model-labelled.
"""

import csv
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.batch import key_of
from clinfer.tasks.symptoms.schema import Vocabulary, VocabularyEntry

NOTE = (
    "The synonyms, the groups of near-synonyms and the urgent list are model-labelled: no "
    "clinician has reviewed them. A stiff neck with a fever is urgent too, and a symptom that is "
    "not marked urgent can still be serious."
)
SUGGESTIONS = 3
# Punctuation is otherwise ignored, but "-cough", "cough (-)" and "?cough" do not say "cough".
_DOUBTED = re.compile(r"[!?]|^\W{0,3}[-−]|[-−]\W{0,3}$")


@dataclass(frozen=True)
class Symptom:
    name: str
    spelling_in_data: str
    same_as: str  # the near-synonym that stands for it in the default model, or its own name
    urgent: bool
    synonyms: list[str]


def _read_symptoms() -> list[Symptom]:
    lines = files(__package__).joinpath("symptoms.tsv").read_text("utf-8").splitlines()[1:]
    return [
        Symptom(name, spelling or name, same_as or name, bool(urgent), synonyms.split("|"))
        for name, spelling, same_as, urgent, synonyms in csv.reader(lines, delimiter="\t")
    ]


def _stem(name: str) -> str:
    """Singular and plural are one name."""
    return key_of(name).removesuffix("s")


SYMPTOMS = _read_symptoms()
NAMES = [symptom.name for symptom in SYMPTOMS]
URGENT = {symptom.name for symptom in SYMPTOMS if symptom.urgent}
# Harmless apart; together they may be meningitis.
URGENT_TOGETHER = ({"stiff_neck", "high_fever"}, {"stiff_neck", "mild_fever"})
# For each symptom, the one that stands for its group.
GROUP = np.array([NAMES.index(symptom.same_as) for symptom in SYMPTOMS])
# The data set has `fluid_overload` twice, so its 132 columns are 131 symptoms.
_REPEATED_COLUMN = 45
SYMPTOM_OF_COLUMN = np.insert(
    np.arange(len(NAMES)), _REPEATED_COLUMN, NAMES.index("fluid_overload")
)

_BY_NAME = {
    name: index
    for index, symptom in enumerate(SYMPTOMS)
    for name in (symptom.name, symptom.spelling_in_data, *symptom.synonyms)
}
_BY_STEM = {_stem(name): index for name, index in _BY_NAME.items()}


def find(name: str) -> int | None:
    index = _BY_NAME.get(name)
    if index is None and not _DOUBTED.search(name):
        return _BY_STEM.get(_stem(name))
    return index


def nearest(name: str) -> list[str]:
    """The symptoms with a name that shares the most letter pairs with this one."""
    holders, sizes, symptoms = _letter_pair_index()
    pairs = _letter_pairs(_stem(name[:64]))
    shared = np.concatenate([np.zeros(0, int), *(holders[p] for p in pairs if p in holders)])
    likeness = np.bincount(shared, minlength=len(sizes)) / (sizes + len(pairs))
    ranked = symptoms[np.argsort(-likeness, kind="stable")[:30]].tolist()
    return [NAMES[index] for index in dict.fromkeys(ranked)][:SUGGESTIONS]


def vocabulary() -> Vocabulary:
    entries = [
        VocabularyEntry(
            name=symptom.name,
            label=symptom.name.replace("_", " ").capitalize(),
            synonyms=symptom.synonyms,
            same_as=None if symptom.same_as == symptom.name else symptom.same_as,
            urgent=symptom.urgent,
        )
        for symptom in SYMPTOMS
    ]
    return Vocabulary(note=NOTE, symptoms=entries, vector=[NAMES[i] for i in SYMPTOM_OF_COLUMN])


def _letter_pairs(stem: str) -> set[str]:
    marked = f"^{stem}$"
    return {marked[start : start + 2] for start in range(len(marked) - 1)}


@cache
def _letter_pair_index() -> tuple[dict[str, Array], Array, Array]:
    """The names that hold each pair; and each name's count of pairs, and its symptom."""
    pairs = [_letter_pairs(stem) for stem in _BY_STEM]
    holders: dict[str, list[int]] = {}
    for number, own in enumerate(pairs):
        for pair in own:
            holders.setdefault(pair, []).append(number)
    arrays = {pair: np.array(numbers) for pair, numbers in holders.items()}
    return arrays, np.array([len(own) for own in pairs]), np.array(list(_BY_STEM.values()))

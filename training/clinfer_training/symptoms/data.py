"""Reads labelled symptom tables: the public templates, the wider set, or a hospital's own."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson

from clinfer.arrays import Array
from clinfer.card import DataSource, Paper
from clinfer.errors import SetupError
from clinfer.formats.table import Table
from clinfer.tasks.batch import id_name, key_of
from clinfer.tasks.symptoms import records
from clinfer.tasks.symptoms.records import DENIED, PRESENT
from clinfer.tasks.symptoms.vocabulary import NAMES
from clinfer_training.cases import Cohort
from clinfer_training.duplicates import Fingerprints
from clinfer_training.recipe import Run
from clinfer_training.tables import cells_of, find_tables, label_name, open_table, people_of

DISEASES = """
    acne aids alcoholic_hepatitis allergy arthritis bronchial_asthma cervical_spondylosis
    chicken_pox chronic_cholestasis common_cold dengue diabetes dimorphic_hemorrhoids drug_reaction
    fungal_infection gastroenteritis gerd heart_attack hepatitis_a hepatitis_b hepatitis_c
    hepatitis_d hepatitis_e hypertension hyperthyroidism hypoglycemia hypothyroidism impetigo
    jaundice malaria migraine osteoarthritis paralysis_brain_hemorrhage
    paroxysmal_positional_vertigo peptic_ulcer_disease pneumonia psoriasis tuberculosis typhoid
    urinary_tract_infection varicose_veins
""".split()  # noqa: SIM905
CLASSES = [*DISEASES, "other"]
OTHER = CLASSES.index("other")

TEMPLATES = DataSource(
    name="Disease Prediction Using Machine Learning (Kaggle): 304 symptom templates",
    terms="The Open Database License, according to a third party; none is stated at the source.",
    credit="Published by kaushil268. Who collected and labelled it is not known.",
)
WIDER = DataSource(
    name="Diseases and Symptoms (Kaggle), which is artificially generated. Its names were put "
    "into this vocabulary by a model-labelled table that no clinician has reviewed.",
    terms="None stated at the source.",
    credit="Published by dhivyeshrk.",
)
PAPER = Paper(citation="Cordova et al., IJ-AI 14(1), 2025, pp. 570-583", claimed_accuracy=1.0)
CAUTIONS = [
    "No row of the data is a patient: they are disease templates, some clinically odd. These "
    "figures are on simulated reports, and accuracy on real patients will be lower.",
    "The diseases are taken as equally common, which no clinic's are.",
    "There is no healthy class.",
    "The synonyms and the `urgent` list are model-labelled, and no clinician has reviewed them.",
]

_LABELS = {key_of(name): label for label, name in enumerate(CLASSES)} | {
    key_of(spelling): CLASSES.index(name)
    for spelling, name in {
        "Dimorphic hemmorhoids(piles)": "dimorphic_hemorrhoids",
        "Osteoarthristis": "osteoarthritis",
        "Peptic ulcer diseae": "peptic_ulcer_disease",
        "(vertigo) Paroymsal Positional Vertigo": "paroxysmal_positional_vertigo",
    }.items()
}
_SOURCE_KEY = "sourcedisease"


@dataclass(frozen=True)
class Rows:
    present: Array  # (rows, symptoms), boolean
    labels: Array  # indices into CLASSES
    sources: Array  # in the wider set, the disease that a row was generated from; else ""

    def __getitem__(self, chosen: Array) -> "Rows":
        return Rows(self.present[chosen], self.labels[chosen], self.sources[chosen])

    def __len__(self) -> int:
        return len(self.labels)

    @classmethod
    def joined(cls, parts: "list[Rows]") -> "Rows":
        parts = [cls(np.zeros((0, len(NAMES)), bool), np.zeros(0, int), np.zeros(0, str)), *parts]
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    @property
    def templates(self) -> Array:
        """A number for each row, shared by identical ones."""
        return Fingerprints(self.present).identities()

    def distinct(self) -> "Rows":
        return self[np.unique(self.templates, return_index=True)[1]]


@dataclass(frozen=True)
class Tables:
    training: Rows
    testing: Rows  # from files whose names start with "test"
    wider: Rows  # from files with a `source_disease` column


def read_tables(run: Run) -> Tables:
    """For training: a row that the service would refuse stops it."""
    parts: dict[str, list[Rows]] = {"training": [], "testing": [], "wider": []}
    for path in _symptom_tables(run):
        with open_table(path, records.is_header) as tables:
            encoded = [records.encode_table(table) for table in tables]
            if errors := [error for chunk in encoded for error in chunk.errors.values()]:
                raise SetupError(f"{path} has {len(errors)} bad rows. The first: {errors[0]}")
            present = np.concatenate([chunk.features for chunk in encoded]) == PRESENT
            rows = Rows(present, _labels(path, tables), np.array(_sources(tables)))
        is_test = path.name.lower().startswith("test")
        parts["wider" if rows.sources[0] else "testing" if is_test else "training"].append(rows)
    found = Tables(**{role: Rows.joined(rows) for role, rows in parts.items()})
    if set(found.training.labels.tolist()) != set(range(len(DISEASES))):
        raise SetupError("Training needs a table with all 41 diseases, such as Training.csv.")
    return found


def read_cohort(run: Run, classes: list[str]) -> Cohort:
    """For evaluation: every row, as the body of a request. Rows without an id are one case for
    each source disease, or else for each template. A model without `other` skips those rows."""
    bodies, labels, people = [], [], []
    for path in _symptom_tables(run):
        with open_table(path, records.is_header) as tables:
            for table in tables:
                records.encode_table(table)  # refuses a bad header
            own = [body for table in tables for body in _bodies(table)]
            labels += [CLASSES[label] for label in _labels(path, tables)]
        groups = [
            source or body.decode() for source, body in zip(_sources(tables), own, strict=True)
        ]
        people += people_of(path, tables) if id_name(tables[0].header) else groups
        bodies += own
    kept = [row for row, label in enumerate(labels) if label in classes]
    if not kept:
        raise SetupError("No row has one of this model's classes.")
    return Cohort(
        inputs=[bodies[row] for row in kept],
        labels=[labels[row] for row in kept],
        people=[people[row] for row in kept],
        fingerprints=Fingerprints(
            np.unique(np.array(bodies, object)[kept], return_inverse=True)[1]
        ),
    )


def generated_answers(count: int = 8) -> Array:
    """Answers that are nobody's, for a graph's reference input."""
    shape = (count, len(NAMES))
    answers = np.random.default_rng(0).choice([0, PRESENT, DENIED], shape, p=[0.96, 0.03, 0.01])
    return answers.astype(np.uint8)


def _symptom_tables(run: Run) -> list[Path]:
    return [path for path in find_tables(run.data) if not path.name.startswith("crosswalk")]


def _sources(tables: list[Table]) -> list[str]:
    names = [name for name in tables[0].header if key_of(name) == _SOURCE_KEY]
    return cells_of(tables, names[0]).cells() if names else [""] * sum(map(len, tables))


def _labels(path: Path, tables: list[Table]) -> Array:
    keys = records.LABEL_KEYS - {_SOURCE_KEY}
    column = cells_of(tables, label_name(path, tables[0].header, keys, "prognosis"))
    labels: Array = np.array([_LABELS.get(key_of(v), -1) for v in column.values])[column.codes]
    if labels.min() < 0:
        raise SetupError(
            f"{path}, row {labels.argmin() + 1}: the label must be one of the 41 diseases, or "
            f"other. They are: {', '.join(DISEASES)}."
        )
    return labels


def _bodies(table: Table) -> list[bytes]:
    """A cell that is no flag becomes a name of its own, which the service then refuses."""
    layout = records.layout_of(table.header)
    names: list[dict[int, list[str]]] = [{PRESENT: [], DENIED: []} for _ in range(len(table))]
    for place, symptom in layout.flags.items():
        column = table.columns[place]
        flags = [records.flag_in(value) for value in column.values]
        for row in np.flatnonzero(np.array([flag is not False for flag in flags])[column.codes]):
            names[row][PRESENT].append(NAMES[symptom] if flags[column.codes[row]] else "?")
    for place, answer in layout.lists.items():
        for row_names, cell in zip(names, table.columns[place].cells(), strict=True):
            row_names[answer] += records.names_in(cell)
    return [orjson.dumps({"symptoms": row[PRESENT], "absent": row[DENIED]}) for row in names]

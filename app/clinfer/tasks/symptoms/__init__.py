"""One of 41 diseases, or another, from a patient's symptoms."""

from clinfer.tasks.base import Example
from clinfer.tasks.records import RecordTask
from clinfer.tasks.symptoms.predictor import SymptomsPredictor
from clinfer.tasks.symptoms.schema import NamedSymptoms, SymptomsPrediction, SymptomVector
from clinfer.tasks.symptoms.vocabulary import vocabulary as list_vocabulary

TASK = RecordTask(
    name="symptoms",
    summary="One of 41 diseases, or another, from symptoms",
    description=(
        "Send symptoms by name, or as the public data set's 132 columns. The class `other` is any "
        "disease outside the 41, stroke included, so it never means that all is well: see "
        "`urgent`. Answer `next_questions` in `symptoms` or `absent` to narrow the result."
    ),
    request=NamedSymptoms | SymptomVector,
    response=SymptomsPrediction,
    predictor=SymptomsPredictor,
    vocabulary=list_vocabulary,
    example=Example("symptoms.json", lambda: b'{"symptoms": ["cough", "fever", "rusty sputum"]}\n'),
)

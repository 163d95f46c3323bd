"""What the cards of both MRI models say."""

from clinfer.card import DataSource, Description, Paper
from clinfer.tasks.mri.pooling import Pooling
from clinfer.tasks.mri.schema import CLASSES
from clinfer_training.mri import squeezenet
from clinfer_training.mri.validation import Protocol

PAPER = Paper(citation="Qasim et al., IJ-AI 15(1), 2026, pp. 695-706", claimed_accuracy=0.9748)
OASIS = DataSource(
    name="OASIS-1 slices, as in Kaggle's \"Alzheimer's Dataset (4 class of Images)\"",
    terms=(
        "The OASIS data use agreement: do not identify or contact participants, report your use "
        "on request, and give this credit with any result or algorithm. Which slices are one "
        "person's, and the ages, are model-labelled by matching the pictures."
    ),
    credit=(
        "Data were provided by OASIS-1: Cross-Sectional: Principal Investigators: D. Marcus, "
        "R. Buckner, J. Csernansky, J. Morris; P50 AG05681, P01 AG03991, P01 AG026276, "
        "R01 AG021910, P20 MH071616, U24 RR021382. Marcus et al. 2007, "
        "doi:10.1162/jocn.2007.19.9.1498."
    ),
)
CAUTIONS = [
    "The label is a clinician's rating of the person (CDR 0, 0.5, 1, 2), "
    "not a reading of the scan.",
    "In OASIS-1 nobody under 60 has dementia, so part of what the model sees is age. "
    "For older people, go by the figures for 60 and over.",
    "The probabilities hold for the training set's mix of people, of whom half have dementia. "
    "Recalibrate them for your own patients.",
    "Accuracy was measured on one scanner's skull-stripped MP-RAGE slices. Other scanners' heads "
    "are brought into that form, but no labelled ones were at hand. A sharper scan can read as "
    "healthier, and a noisier one as more demented.",
    "Among the training set's older people, men were ranked less well than women.",
    "`moderate` is two people in the training set: too few to learn or to measure.",
    "The slices show little of the hippocampus. Tumours, strokes and other lesions are not "
    "looked for, and may change the answer.",
]
PREPARATION = (
    "Each slice is first aligned to an atlas, stripped of its skull and given standard grey "
    "levels; the paper takes the Kaggle files as they are."
)


def describe(
    purpose: str, departures: list[str], protocol: Protocol, pooling: Pooling
) -> Description:
    return Description(
        purpose=purpose,
        cautions=CAUTIONS,
        classes=CLASSES,
        condition=CLASSES[1:],
        input=(
            "One person's T1-weighted MRI: axial slices from the thalamus to the top of the "
            "lateral ventricles, as pictures or DICOM; or a DICOM series or NIfTI volume."
        ),
        data=[OASIS, squeezenet.source()],
        split=str(protocol),
        paper=PAPER,
        departures=[*departures, PREPARATION],
        parameters=pooling.model_dump(),
    )

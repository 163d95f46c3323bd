"""What the fMRI cards say in words."""

from clinfer.card import DataSource, Description, Paper
from clinfer_training.fmri.files import DIAGNOSES, SEVERITIES

CITATION = "Hanumantharayappa and Bharamagoudra, IJ-AI 15(1), 2026, pp. 810-823 (Neuro-DANet)"
CLAIMED_DIAGNOSIS = 0.985
CLAIMED_SEVERITY = 0.988

_INPUT = (
    "One resting-state run of two minutes or more: a 4-D NIfTI volume in MNI space, or a table of "
    "the 116 AAL regions' time series with `tr`."
)
_ABIDE = DataSource(
    name="ABIDE I region time series (AAL; pipeline DPARSF, strategy filt_global)",
    terms="CC BY-NC-SA, for non-commercial research. These weights carry the same terms.",
    credit="The Autism Brain Imaging Data Exchange and its contributing sites; preprocessed by the "
    "Preprocessed Connectomes Project (Craddock et al. 2013). AAL: Tzourio-Mazoyer et al. 2002.",
)
_CAUTIONS = [
    "The model expects a resting-state run. It cannot tell a task run from rest.",
    "Accuracy was measured on region time series. No labelled volumes were at hand.",
    "The training series also had head motion, white matter and CSF signals regressed out. The "
    "service removes only trends, the global signal and what lies outside 0.01-0.1 Hz.",
    "Autistic participants moved more in the scanner, so part of what is learned may be motion.",
    "ABIDE's participants are research volunteers aged 6 to 64, mostly male.",
]
_PREVALENCE = (
    "The probabilities hold where about half of the people are autistic, as in ABIDE. Elsewhere, "
    "recalibrate with `clinfer evaluate`. Autism is diagnosed from behaviour, never from a scan."
)
_SERIES = "Reads region time series, as labelled data comes in that form, not slice pictures."
_NETWORK_DEPARTURES = [
    _SERIES,
    "The four Morlet levels are at 0.015, 0.028, 0.05 and 0.085 Hz.",
    "A region's features are its wavelet cross-power with every region, since its own power alone "
    "says next to nothing about new people. PCA keeps 16 components.",
    "Resizing is a resampling to 30 s steps. Augmentation is a random two-minute clip of each run "
    "in each epoch, with Gaussian noise if that helps on left-out people (see `noise` in the "
    "settings). A run's score is the mean of its clips'.",
    "The layer widths, Adam, and applying the decay once an epoch are our choices.",
    "Split by person, and calibrated for the run's length on people the network did not see.",
]


def default(split: str) -> Description:
    return Description(
        purpose="Tells autistic people from controls by their resting brain connectivity.",
        cautions=[
            _PREVALENCE,
            *_CAUTIONS,
            "Accuracy differs widely between scanners, and falls with head motion and in short "
            "runs: see `subgroups` and `further`.",
        ],
        classes=DIAGNOSES,
        condition=["autism"],
        input=_INPUT,
        data=[_ABIDE],
        split=split,
        paper=Paper(citation=CITATION, claimed_accuracy=CLAIMED_DIAGNOSIS),
        departures=[
            _SERIES,
            "Keeps the Morlet transform. Its covariance between regions goes into tangent space, "
            "then to a ridge regression with a penalty for each region.",
            "The attention-LSTM network is left out: joining it did not help on new people.",
        ],
    )


def paper(split: str) -> Description:
    return Description(
        purpose="The paper's network for telling autistic people from controls, for comparison.",
        cautions=[_PREVALENCE, *_CAUTIONS],
        classes=DIAGNOSES,
        condition=["autism"],
        input=_INPUT,
        data=[_ABIDE],
        split=split,
        paper=Paper(citation=CITATION, claimed_accuracy=CLAIMED_DIAGNOSIS),
        departures=_NETWORK_DEPARTURES,
    )


def severity(split: str) -> Description:
    return Description(
        purpose="The paper's network for the four bands of the Social Responsiveness Scale's total "
        "T score: up to 59, 60-65, 66-75, and 76 or more.",
        cautions=[
            "This model knows very little: compare its figures with the baseline. Its "
            "probabilities stay near the bands' frequencies, and grade no one.",
            "ABIDE I has raw SRS totals only, so its T scores are derived, not clinical. Most "
            "people in the band `typical` are controls.",
            *_CAUTIONS,
        ],
        classes=SEVERITIES,
        input=_INPUT,
        data=[_ABIDE],
        split=split,
        paper=Paper(citation=CITATION, claimed_accuracy=CLAIMED_SEVERITY),
        departures=["Trained on ABIDE I; the paper uses ABIDE II.", *_NETWORK_DEPARTURES],
    )

"""What the ECG models' cards say about them."""

from clinfer.card import DataSource, Description, Paper
from clinfer.tasks.ecg.classes import CLASSES, INFARCTION, PAPER_CLASSES

SENSITIVITY = 0.9

PAPER = Paper(citation="Palanisamy et al., IJRES 15(1), 2026, pp. 183-193", claimed_accuracy=0.924)
MENDELEY = DataSource(
    name="ECG Images dataset of Cardiac Patients, Mendeley Data, doi:10.17632/gwbz3fsgp8",
    terms="CC BY 4.0, as quoted for version 2; version 1's terms were not seen",
    credit="Ali Haider Khan and Muzammil Hussain; Ch. Pervaiz Elahi Institute of Cardiology",
)
PTBXL = DataSource(
    name="PTB-XL 1.0.1, PhysioNet",
    terms="CC BY 4.0",
    credit="Wagner et al., Scientific Data 2020; Physikalisch-Technische Bundesanstalt",
)
INPUT = (
    "A resting 12-lead ECG: an export, scan or photo of the page (a picture, PDF or DICOM file), "
    "or a DICOM waveform."
)
CAUTIONS = [
    "An ECG that is called normal does not rule out an infarction. Chest pain needs a clinician.",
    "It was trained on adults' resting ECGs with the electrodes in their standard places. It does "
    "not detect swapped electrodes.",
    "The probabilities follow the training data's mix of classes, which is no clinic's. "
    "`clinfer evaluate` can recalibrate them on yours.",
    "Mendeley's labels are noisy and it has no patient ids: its groups are model-labelled.",
]

PAPER_DESCRIPTION = Description(
    purpose="Sorts an ECG into the paper's four classes, by the paper's method.",
    cautions=[
        "It learned from one hospital's pages, and its figures hold for that hospital alone.",
        "It has no class for other disease, which it may therefore call normal.",
        *CAUTIONS,
    ],
    classes=PAPER_CLASSES,
    condition=INFARCTION,
    input=INPUT,
    data=[MENDELEY],
    split="Nested cross-validation by group, over the pages that could be digitised: each fold's "
    "calibration and screening threshold come from a cross-validation of the others. The model is "
    "then trained on all pages.",
    paper=PAPER,
    departures=[
        "The picture is redrawn from the digitised traces as a 3×4 page with a rhythm strip. That "
        "masks the printed text and hides the layout, which both give the class away.",
        "The paper gives no sizes. Ours: a 384×192 picture; a second-order Butterworth filter at "
        "0.3 cycles a pixel; BayesShrink on two levels of db4; Gabor filters of two wavelengths "
        "and four orientations; 16 and 32 convolution filters; 64 LSTM units.",
        "Each Gabor phase is weighted by its magnitude, since blank paper has no phase.",
        "The dense layer reads the mean of the LSTM's states, and its softmax is calibrated.",
        "It is split by group, with the copies of a page kept together.",
    ],
)

DEFAULT_DESCRIPTION = Description(
    purpose="Reads a 12-lead ECG from any recorder for infarction, abnormal rhythm and other "
    "disease, from its digitised traces.",
    cautions=[
        "For infarction, go by `screening` and `findings`, not by `label`. Acute infarctions are "
        "rare in the data, and many are called `history_of_mi`.",
        "The data sets mean different things by a class, and many of Mendeley's normal pages are "
        "old infarctions by PTB-XL's standard. `probabilities` join the two standards, and so "
        "match neither; `standards` has each one's own. An "
        "ECG is called normal only if it is likely to be so by PTB-XL's standard too, and an old "
        "infarction with no ST or T change is often called `other_abnormal`.",
        "`findings` follow PTB-XL alone, and are calibrated to it. Its classes, unlike its "
        "findings, are model-labelled from its cardiologists' statements.",
        "Figures for PTB-XL are from pages that we rendered. Real scans and photos from other "
        "hospitals were too few to measure.",
        *CAUTIONS,
    ],
    classes=CLASSES,
    condition=INFARCTION,
    input=INPUT,
    data=[PTBXL, MENDELEY],
    split="PTB-XL by patient: folds 1-8 train, 9 calibrates, and 10 is rendered as pages and "
    "measured. Mendeley by group, in nested folds: each is measured on the networks that never saw "
    "it, with a calibration, a rule to join the standards and a screening threshold from the other "
    "folds and PTB-XL's fold 9. `measured` pools the answered pages of both; there an infarction "
    "of no stated stage counts as `history_of_mi`, and `other_abnormal` is always wrong for a "
    "Mendeley page.",
    paper=PAPER,
    departures=[
        "It classifies digitised leads, not pixels: a 1-D CNN reads each lead's typical beat, and "
        "a 1-D CNN-LSTM the rhythm.",
        "It adds PTB-XL, the class `other_abnormal`, and findings.",
    ],
)

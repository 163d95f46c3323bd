"""Training for the ECG task."""

from clinfer_training.ecg.default import train_default
from clinfer_training.ecg.experiment import experiment
from clinfer_training.ecg.pages import cohort
from clinfer_training.ecg.paper import train_paper
from clinfer_training.recipe import Training

TRAINING = Training(
    recipes={"default": train_default, "paper": train_paper}, cohort=cohort, experiment=experiment
)

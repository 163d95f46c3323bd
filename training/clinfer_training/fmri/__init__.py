"""Training for the fMRI task, on ABIDE's region time series."""

from clinfer_training.fmri.data import cohort
from clinfer_training.fmri.experiment import experiment
from clinfer_training.fmri.recipes import train_default, train_paper, train_severity
from clinfer_training.recipe import Training

TRAINING = Training(
    recipes={"default": train_default, "paper": train_paper, "severity": train_severity},
    cohort=cohort,
    experiment=experiment,
)

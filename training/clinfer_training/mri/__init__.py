"""Training for the MRI task."""

from clinfer_training.mri.data import read_cohort
from clinfer_training.mri.default import train_default
from clinfer_training.mri.experiment import paper_experiment
from clinfer_training.mri.paper import train_paper
from clinfer_training.recipe import Training

TRAINING = Training(
    recipes={"default": train_default, "paper": train_paper},
    cohort=read_cohort,
    experiment=paper_experiment,
)

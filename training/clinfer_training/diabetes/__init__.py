from clinfer_training.diabetes.data import read_cohort
from clinfer_training.diabetes.default import train_default
from clinfer_training.diabetes.experiment import paper_experiment
from clinfer_training.diabetes.paper import train_paper
from clinfer_training.recipe import Training

TRAINING = Training(
    recipes={"default": train_default, "paper": train_paper},
    cohort=read_cohort,
    experiment=paper_experiment,
)

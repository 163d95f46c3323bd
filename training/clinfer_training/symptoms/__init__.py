from clinfer_training.recipe import Training
from clinfer_training.symptoms.data import read_cohort
from clinfer_training.symptoms.default import train_default
from clinfer_training.symptoms.experiment import paper_experiment
from clinfer_training.symptoms.paper import train_paper

TRAINING = Training(
    recipes={"default": train_default, "paper": train_paper},
    cohort=read_cohort,
    experiment=paper_experiment,
)

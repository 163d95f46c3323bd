"""Puts Kaggle's Diseases and Symptoms table into this task's vocabulary.

Run it as `python -m clinfer_training.symptoms.wider DOWNLOADED.csv OUT.csv`. The crosswalk is
model-labelled, and no clinician has reviewed it.
"""

from argparse import ArgumentParser
from importlib.resources import files
from pathlib import Path

import pandas as pd

from clinfer.errors import SetupError
from clinfer.tasks.symptoms.vocabulary import NAMES, find

FEWEST_SYMPTOMS = 2


def translate(source: pd.DataFrame) -> pd.DataFrame:
    """`source` has the disease in its first column, then 1 or 0 for each of its own symptoms."""
    with files(__package__).joinpath("crosswalk_model_labelled.csv").open("rb") as file:
        crosswalk = list(pd.read_csv(file).itertuples(index=False))
    table = pd.DataFrame(0, index=source.index, columns=NAMES, dtype="uint8")
    for kind, theirs, ours in crosswalk:
        if kind == "symptom" and theirs in source and (symptom := find(ours)) is not None:
            table.loc[source[theirs] == 1, NAMES[symptom]] = 1
    is_kept = table.sum(axis=1) >= FEWEST_SYMPTOMS
    if not is_kept.any():
        raise SetupError("This is not the Diseases and Symptoms table: no row has its symptoms.")
    known = {theirs: ours for kind, theirs, ours in crosswalk if kind == "disease"}
    diseases = source.iloc[:, 0]
    table = table.assign(source_disease=diseases, prognosis=diseases.map(known).fillna("other"))
    return table[is_kept].drop_duplicates()


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("downloaded", type=Path)
    parser.add_argument("out", type=Path, help="a new file")
    arguments = parser.parse_args()
    try:
        translate(pd.read_csv(arguments.downloaded)).to_csv(arguments.out, index=False, mode="x")
    except (SetupError, OSError, ValueError) as error:
        parser.error(str(error))

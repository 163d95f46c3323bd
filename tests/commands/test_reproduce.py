import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from clinfer.tasks import TASK_NAMES
from clinfer_training import reproduce
from clinfer_training.claims import claims_chart
from clinfer_training.duplicates import Fingerprints
from clinfer_training.experiment import Experiment, Split, Variant
from clinfer_training.recipe import Run, Training
from clinfer_training.splits import person_folds


def test_a_model_that_only_recognises_people_is_exposed_by_the_split_by_person(monkeypatch):
    random = np.random.default_rng(0)
    people = np.repeat(np.arange(100), 6)
    labels = people % 2
    looks = random.normal(size=(100, 30))[people] + random.normal(0, 0.01, (600, 30))

    def nearest(train, test):
        return KNeighborsClassifier(1).fit(looks[train], labels[train]).predict_proba(looks[test])

    experiment = Experiment(
        labels=labels,
        people=people,
        fingerprints=Fingerprints(looks, near=0.99),
        paper_split=Split("by row", person_folds(labels, np.arange(600), 6, 0)),
        person_split=Split("by person", person_folds(labels, people, 6, 0)),
        headline=Variant("nearest", nearest, 0.99),
        others=[Variant("coin", lambda _, test: random.normal(size=(len(test), 2)))],
    )
    training = Training({}, cohort=None, experiment=lambda _: experiment)
    monkeypatch.setattr(reproduce, "get_training", lambda _: training)
    result = reproduce.reproduce("mri", Run(data=()), everything=True)

    headline, coin = result.rows
    assert headline.paper_split.figures["accuracy"].value == 1
    assert (
        headline.by_person.figures["accuracy"].low
        < 0.5
        < headline.by_person.figures["accuracy"].high
    )
    assert (
        coin.paper_split.against_headline.paired_t_p
        < 0.01
        < coin.by_person.against_headline.paired_t_p
    )
    assert [overlap.near_identical for overlap in result.overlap.values()] == [600, 0]
    assert "| nearest | 0.990 | 1.000 (0.964–1.000) |" in reproduce.markdown_table(result)
    chart = claims_chart([result.model_copy(update={"task": task}) for task in TASK_NAMES])
    assert all(f">{name}<" in chart for name in ("by person", *TASK_NAMES))

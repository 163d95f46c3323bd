"""The paper's six classifiers, with its settings."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from clinfer.arrays import Array
from clinfer.tasks.mri.schema import CLASSES

NEIGHBOURS = 2
COMPONENTS = 100
CLASSIFIERS: dict[str, Callable[[int], Any]] = {  # each from a seed
    "KNN": lambda _: KNeighborsClassifier(NEIGHBOURS, metric="manhattan", weights="distance"),
    "decision tree": lambda seed: DecisionTreeClassifier(
        max_depth=100, min_samples_leaf=4, min_samples_split=5, random_state=seed
    ),
    "SVM": lambda _: SVC(C=1, kernel="poly", degree=3, coef0=1),
    "neural network": lambda seed: MLPClassifier((100,), alpha=1e-4, random_state=seed),
    "naive Bayes": lambda _: GaussianNB(),
    "logistic regression": lambda _: LogisticRegression(C=650, max_iter=300),
}


def fit_pca(features: Array, keep: float = COMPONENTS) -> Any:
    """`keep` is a number of components, or a share of the variance."""
    solver = "full" if len(features) < features.shape[1] else "covariance_eigh"
    return PCA(min(keep, len(features) - 1), svd_solver=solver).fit(features.astype(np.float64))


def classify(name: str, train: Array, labels: Array, test: Array, seed: int) -> Array:
    """Uncalibrated (cases, classes) scores, the highest for the classifier's choice."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        classifier = CLASSIFIERS[name](seed).fit(train, labels)
    if hasattr(classifier, "predict_proba"):
        found = classifier.predict_proba(test)
    else:
        found = classifier.decision_function(test)
        found = found if found.ndim == 2 else np.stack([-found, found], axis=1)
    scores = np.full((len(test), len(CLASSES)), min(found.min(), 0.0))
    scores[:, classifier.classes_] = found
    return scores

"""What a lab would use instead: scikit-learn's ridge and SVMs on every voxel, tuned in the fold.

They take precomputed inner products, which gives the same models as the voxels would, sooner.
"""

import numpy as np
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC

COSTS = [0.01, 0.1, 1, 10, 100, 1000]
GAMMAS = [0.1, 0.3, 1, 3, 10]  # over the mean squared distance between training rows


def peer_predictions(gram, labels, train, test, seed):
    """Return each peer's predictions for the test rows."""
    distances = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    scale = distances[np.ix_(train, train)].mean()

    # Coordinates in the span of the training rows hold all that a linear model can use.
    values, vectors = np.linalg.eigh(gram[np.ix_(train, train)])
    keep = values > 1e-10 * values[-1]
    rows = gram[:, train] @ (vectors[:, keep] / np.sqrt(values[keep] * scale))
    ridge = RidgeClassifierCV(np.logspace(-3, 3, 13), class_weight="balanced")
    predictions = {"Ridge": ridge.fit(rows[train], labels[train]).predict(rows[test])}

    kernels = {
        "Linear SVM": [gram / scale],
        "RBF SVM": [np.exp(-gamma * distances / scale) for gamma in GAMMAS],
    }
    for name, options in kernels.items():
        searches = [
            GridSearchCV(
                SVC(kernel="precomputed", class_weight="balanced"),
                {"C": COSTS},
                scoring="balanced_accuracy",
                cv=StratifiedKFold(5, shuffle=True, random_state=seed),
            ).fit(kernel[np.ix_(train, train)], labels[train])
            for kernel in options
        ]
        best = np.argmax([search.best_score_ for search in searches])
        predictions[name] = searches[best].predict(options[best][np.ix_(test, train)])
    return predictions

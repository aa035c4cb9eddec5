"""What a lab would use instead, each in the fastest way that we know."""

from collections import defaultdict

import numpy as np
import torch
from scipy.spatial.distance import cdist
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC

from fdnn_neuro.network import Networks, training

COSTS = [0.01, 0.1, 1, 10, 100, 1000]
GAMMAS = [0.1, 0.3, 1, 3, 10]  # over the mean squared distance between training rows


def peer_predictions(gram, labels, train, test, seed):
    """Return the test predictions of ridge and SVMs on every voxel, each tuned in the fold.

    They take inner products, which gives the same models as the voxels would, sooner.
    """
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


def train_stack_with_autograd(shape, jobs):
    """Train jobs of one shape as a torch expert would: stacked, with autograd and fused Adam."""
    n_rows = max(job.inputs.shape[1] for job in jobs)

    def stack(arrays):
        return torch.tensor(np.concatenate(list(arrays)), dtype=torch.float32)

    def padded(array):
        return np.pad(array, [(0, 0), (0, n_rows - array.shape[1]), (0, 0)])

    inputs = stack(padded(job.inputs) for job in jobs)
    weights = stack(padded(job.signed_weights[..., None]) for job in jobs)
    signs, weights = weights.sign(), weights.abs()
    decays = stack(job.weight_decays for job in jobs)[:, None, None]
    starts = stack(training.initial_parameters(shape, job.seeds) for job in jobs)
    parts = [
        part.reshape(-1, *own).clone().requires_grad_()
        for part, own in zip(starts.split(shape.sizes, 1), shape.shapes, strict=True)
    ]
    matrices, shifts = parts[: shape.depth + 1], parts[shape.depth + 1 :]
    adam = torch.optim.Adam(parts, betas=training.BETAS, fused=True)
    n_steps = training.usual_steps(n_rows)
    for step in range(1, n_steps + 1):
        adam.param_groups[0]["lr"] = training.learning_rate(step, n_steps, shape.depth)
        adam.zero_grad()
        hidden = inputs
        for matrix, shift in zip(matrices, shifts, strict=False):
            hidden = torch.baddbmm(-shift.mT, hidden, matrix.mT).relu_()
        (torch.relu(1 - hidden @ matrices[-1].mT * signs) * weights).sum().backward()
        with torch.no_grad():
            for part in parts:
                part.grad.addcmul_(part, decays)
            adam.step()
            for part in parts:
                part.clamp_(-shape.bound, shape.bound)
    parameters = torch.cat([part.detach().flatten(1) for part in parts], 1).numpy()
    return np.split(parameters, np.cumsum([len(job.seeds) for job in jobs])[:-1])


def train_with_autograd(jobs, **_):
    """Stand in for ``train_networks``. Stacks of 250 wide or 1,000 narrow networks are fastest."""
    alike, trained = defaultdict(list), {}
    for job in jobs:
        alike[job.architecture].append(job)
    for shape, group in alike.items():
        step = max(1, 250 * 32**2 // shape.width**2 // len(group[0].seeds))
        for own in (group[start : start + step] for start in range(0, len(group), step)):
            trained |= dict(zip(own, train_stack_with_autograd(shape, own), strict=True))
    return [Networks(job.architecture, trained[job]) for job in jobs]


def rho0_neighbours(train, labels, test):
    """Classify by the nearest neighbour under ρ₀, with scikit-learn's distances, which use BLAS."""
    scale = np.sqrt(train.shape[1])
    within, towards = euclidean_distances(train) / scale, euclidean_distances(test, train) / scale
    index = (cdist(towards, within, "cityblock") - towards) / (len(train) - 1)
    return labels[index.argmin(axis=1)]

"""What a lab would use instead: scikit-learn's ridge and SVMs, plain torch, and scipy."""

import numpy as np
import torch
from scipy.spatial.distance import cdist
from sklearn.linear_model import RidgeClassifierCV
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


def train_in_plain_torch(job, number):
    """Train one of a job's networks as a torch user would, and return its parameters."""
    shape = job.architecture
    start = torch.tensor(training.initial_parameters(shape, job.seeds)[number]).split(shape.sizes)
    layers = []
    for level, (n_out, n_in) in enumerate(shape.shapes[: shape.depth + 1]):
        layers.append(torch.nn.Linear(n_in, n_out, bias=level < shape.depth))
        layers[-1].weight.data = start[level].reshape(n_out, n_in)
        if level < shape.depth:
            layers[-1].bias.data.zero_()
    network = torch.nn.Sequential(*(m for layer in layers for m in (torch.nn.ReLU(), layer)))[1:]
    inputs = torch.tensor(job.inputs[number], dtype=torch.float32)
    weights = torch.tensor(job.signed_weights[number], dtype=torch.float32)
    signs, weights = weights.sign(), weights.abs()
    decay = job.weight_decays[number]
    adam = torch.optim.Adam(network.parameters(), betas=training.BETAS, weight_decay=decay)
    for step in range(1, training.N_STEPS + 1):
        adam.param_groups[0]["lr"] = training.learning_rate(step, training.N_STEPS)
        adam.zero_grad()
        (torch.relu(1 - network(inputs)[:, 0] * signs) @ weights).backward()
        adam.step()
        for parameter in network.parameters():
            parameter.data.clamp_(-shape.bound, shape.bound)
    parts = [layer.weight for layer in layers] + [-layer.bias for layer in layers[:-1]]
    return torch.cat([part.detach().flatten() for part in parts]).numpy()


def train_one_at_a_time(jobs, **_):
    """Stand in for ``train_networks``."""
    return [
        Networks(
            job.architecture,
            np.array([train_in_plain_torch(job, n) for n in range(len(job.seeds))]),
        )
        for job in jobs
    ]


def rho0_neighbours_on_cdist(train, labels, test):
    """Classify by the nearest neighbour under ρ₀, with scipy's distances."""
    within, towards = (cdist(rows, train) / np.sqrt(train.shape[1]) for rows in (train, test))
    index = (cdist(towards, within, "cityblock") - towards) / (len(train) - 1)
    return labels[index.argmin(axis=1)]

"""
Non-Gaussian curves
===================

Why use a network at all? In the paper's second simulation one class has heavy tails, which breaks
the Gaussian model of quadratic discriminant analysis (QD). The nonparametric Bayes classifier (NB)
drops that model, but takes the scores to be independent.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

from fdnn_neuro.classifiers import FDNNClassifier, FunctionalBayes, FunctionalQDA
from fdnn_neuro.datasets import bayes_rule, make_dgp

curves, labels = make_dgp(2, 60)
titles = {1: "Gaussian scores", -1: "Heavy-tailed scores"}
figure = plt.figure(figsize=(8, 2.8), layout="constrained")
for axes, label in zip(figure.subplots(1, 2, sharey=True), titles, strict=True):
    axes.plot(np.linspace(0, 1, 50), curves[labels == label].T, c="#0072B2", lw=0.7)
    axes.set(title=titles[label], xlabel="s")

# %%
# We know the true densities, so we know the Bayes rule, which nothing can beat. With few curves
# QD does best, wrong model and all. As the training set grows, FDNN overtakes it.
models = {"FDNN": FDNNClassifier(), "QD": FunctionalQDA(), "NB": FunctionalBayes()}
sizes = [40, 100, 400]
test_curves, test_labels = make_dgp(2, 2000, random_state=99)


def error(model, size, seed):
    model.fit(*make_dgp(2, size, random_state=seed))
    return 1 - model.score(test_curves, test_labels)


figure, axes = plt.subplots(figsize=(5.5, 3.4), layout="constrained")
for name, model in models.items():
    errors = [[error(model, size, seed) for seed in range(8)] for size in sizes]
    axes.plot(sizes, np.mean(errors, axis=1), ".-", label=name)
least = np.mean(bayes_rule(2, test_curves) != test_labels)
axes.axhline(least, c="grey", ls=":", label="Bayes rule")
axes.set(xlabel="Training curves", ylabel="Error, mean of 8 runs", ylim=(0, None))
figure.legend(loc="outside right center")
plt.show()

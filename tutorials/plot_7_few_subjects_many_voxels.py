"""
Few subjects, many voxels
=========================

With far more coordinates than people, all distances grow alike and nearest neighbours stop
working. The indices ρ₀ and δ₀ turn that regularity into a signal, and need no FPCA.
"""

# %%
# Two classes of pure noise, one 20% wider than the other. Every point is nearest to the tighter
# class, so Euclidean neighbours stay at chance however many coordinates we add.
import matplotlib.pyplot as plt
import numpy as np

from fdnn_neuro import plotting, run_study
from fdnn_neuro.classifiers import DissimilarityClassifier
from fdnn_neuro.datasets import make_pet_cohort

labels, dimensions = np.arange(440) % 2, [8, 32, 128, 512, 2048]
spreads = 1 + 0.2 * labels[:, None]
rows = spreads * np.random.default_rng(0).normal(size=(440, 2048))

figure, axes = plt.subplots(figsize=(5.5, 3.4), layout="constrained")
for index in ("euclidean", "rho0", "delta0"):
    model = DissimilarityClassifier(index, rule="nn")
    errors = [
        1 - model.fit(rows[:40, :p], labels[:40]).score(rows[40:, :p], labels[40:])
        for p in dimensions
    ]
    axes.semilogx(dimensions, errors, ".-", label=index)
axes.set(xlabel="Coordinates", ylabel="Error")
axes.legend()

# %%
# A regional deficit is another kind of difference: it has a place, and barely changes a scan's
# overall spread. Any classifier can join a study on the same folds, so we can see what suits a
# synthetic PET cohort. δ₀, which reduces a scan to two numbers, does not.
cohort = make_pet_cohort(voxel_size=6)
models = ["euclidean-bf", "rho0-bf", "delta0-bf", "dlda"]
study = run_study(
    cohort, "volume", models=models, cv=5, n_permutations=0, progress=False
)
print(study.scores[["model", "balanced_accuracy", "auc"]].round(2).to_string())
plotting.plot_error_boxes(study.predictions, synthetic=True)
plt.show()

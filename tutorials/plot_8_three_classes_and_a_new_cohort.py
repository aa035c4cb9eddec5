"""
Three classes, and a new cohort
===============================

Study three stages of disease, then test the model on people whom it has never seen. The scans are
synthetic, so the figures say nothing about Alzheimer's disease.
"""

# %%
# The phantom knows each person's true severity, which we cut into three labels.
import pandas as pd

from fdnn_neuro import fit_model, load_cohort, plotting, run_study, run_validation
from fdnn_neuro.datasets import make_pet_cohort

phantom = make_pet_cohort(90, 60, effect=2, voxel_size=6)
stages = pd.qcut(phantom.table["severity"], 3, ["CN", "MCI", "AD"])
table = phantom.table.assign(image=phantom.imgs, label=stages)
cohort = load_cohort(table, classes=["CN", "MCI", "AD"])

# %%
# One site is set aside. The other three make the study.
known, new = cohort.query("site != '904'"), cohort.query("site == '904'")
study = run_study(known, "volume", cv=5, n_permutations=0, progress=False)
print(study)

# %%
# Balanced accuracy is the mean of these recalls.
print(study.recalls.query("model == 'fdnn'").round(2))

# %%
# Each class has its own pattern, against the other two. The middle class lies between them, so
# its pattern is faint.
plotting.plot_class_patterns(
    study.maps, study.classes, "volume", ["x=0", "y=-58", "z=34"]
)

# %%
# A model of the three sites now meets the fourth. Nothing is refitted.
model = fit_model(known, progress=False)
validation = run_validation(model, new, progress=False)
print(validation)
plotting.plot_roc(
    validation.predictions, validation.classes, "volume", synthetic=True
)

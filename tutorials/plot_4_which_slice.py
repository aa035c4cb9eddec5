"""
Which slice matters?
====================

Wang, Cao and Shang compared five low slices and a slab. We repeat that on a synthetic cohort, then
look at the whole brain, and ask what a referee would.
"""

# %%
# The paper's analysis
# --------------------
# Its slices lie below the regions where uptake falls most, so none of them does well here.
import matplotlib.pyplot as plt

from fdnn_neuro import plotting, run_study
from fdnn_neuro.datasets import make_pet_cohort

cohort = make_pet_cohort(voxel_size=6)
quick = {"cv": 5, "n_permutations": 0, "progress": False}
paper = run_study(cohort, "paper", **quick)
plotting.plot_error_boxes(paper.predictions, synthetic=True)

# %%
# The whole brain
# ---------------
study = run_study(cohort, **quick)
plotting.plot_slice_profile(study.scores, study.maps)

# %%
# The highest point of that curve is the best of many, so it tends to flatter. ``best_slice`` picks
# the slice again within each training set. Quote that figure, with its interval.
accuracy = ["balanced_accuracy", "balanced_accuracy_low", "balanced_accuracy_high"]
slices = study.scores.query("model == 'fdnn' and view != 'volume'")
print(f"Highest: {slices['balanced_accuracy'].max():.2f}")
print(study.best_slice[["model", *accuracy, "most_picked"]].round(2).to_string())

# %%
# Would age alone have done as well?
# ----------------------------------
# The AD group is older. A model of age, sex and site runs on the same folds, and each baseline is
# compared with FDNN on the same people.
print(study.comparisons.query("view == 'volume'").round(2).to_string())

# %%
# We can also take age out of the images and test on sites that the model has never seen, here with
# a small permutation test.
strict = run_study(
    cohort, "volume", adjust="age", cv="site", n_permutations=39, progress=False
)
print(strict.scores[["model", *accuracy, "p_value"]].round(3).to_string())

# %%
# Where is the evidence?
# ----------------------
plotting.plot_pattern(strict.maps, "volume", ["x=0", "y=-52", "z=34"])
print(strict.peaks.head(3).round(2).to_string())
plt.show()

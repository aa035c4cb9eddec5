"""
AD against EMCI in ten lines
============================

Which slices of an FDG scan tell Alzheimer's disease (AD) from early mild cognitive impairment
(EMCI)? We ask it of a synthetic cohort, where the answer is known.
"""

# %%
# Simulate 79 AD and 45 EMCI scans, and study every axial slice and the volume. Voxels of 6 mm,
# one round of five folds and no permutation test keep this quick; leave those options out for
# real work.
import matplotlib.pyplot as plt

from fdnn_neuro import plotting, run_study
from fdnn_neuro.datasets import make_pet_cohort

cohort = make_pet_cohort(voxel_size=6)
study = run_study(cohort, cv=5, n_permutations=0, progress=False)
print(study)

# %%
# Accuracy peaks where the deficit was planted, in the posterior cingulate and parietal cortex.
plotting.plot_slice_profile(study.scores, study.maps)

# %%
# The group means show why: AD scans have less uptake there.
plotting.plot_group_means(study.maps, study.classes, ["z=-32", "z=-2", "z=34"])

# %%
# The report holds all of this and more, in one file that needs no network.
study.generate_report().save_as_html("report.html")
plt.show()

"""
AD against EMCI, slice by slice
===============================

Which slices of an FDG scan tell Alzheimer's disease from early mild cognitive impairment?
We ask it of a synthetic cohort, where the answer is known. No figure here is a result on
the disease.
"""

# %%
# Simulate 79 AD and 45 EMCI scans. Voxels of 6 mm keep this quick; the default is 2 mm.
# For your own scans, call ``load_cohort`` instead.
from fdnn_neuro import plotting, run_study
from fdnn_neuro.datasets import make_pet_cohort

cohort = make_pet_cohort(voxel_size=6)
print(cohort)

# %%
# Cross-validate FDNN and a linear model on every axial slice, and on the volume.
study = run_study(cohort, cv=5, n_permutations=0)
print(study)

# %%
# Accuracy peaks where the deficit was planted, in the posterior cingulate and parietal cortex.
plotting.plot_slice_profile(study.scores, study.maps)

# %%
# The group means show why: AD scans have less uptake there.
plotting.plot_group_means(study.maps, study.classes, ["z=-32", "z=-2", "z=34"])

# %%
# The report holds all of this in one file that needs no network.
study.generate_report().save_as_html("report.html")

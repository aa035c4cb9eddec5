"""
Two scanners
============

Patients often come from one scanner and controls from another. See what a study does about that.
The scans are synthetic, so the figures say nothing about Alzheimer's disease.
"""

# %%
# Nobody in this cohort is ill. Some are scanned on an older, blurrier machine.
import numpy as np
from nilearn.image import smooth_img

from fdnn_neuro import FDNNDecoder, check_cohort, load_cohort, run_study
from fdnn_neuro.datasets import make_pet_cohort


def scanned(phantom, is_old):
    """Return the phantom's people, with some on the old scanner."""
    images = [
        smooth_img(image, 8) if old else image
        for image, old in zip(phantom.imgs, is_old, strict=True)
    ]
    site = np.where(is_old, "Old", "New")
    return load_cohort(phantom.table.assign(image=images, site=site))


healthy = make_pet_cohort(32, 32, effect=0, voxel_size=5)
is_ad = healthy.labels == "AD"
quick = {"cv": 5, "n_permutations": 19, "progress": False}

# %%
# If the old scanner has all the patients, no method can tell it from the disease. The study is
# refused.
try:
    run_study(scanned(healthy, is_ad), "volume", **quick)
except ValueError as refusal:
    print(refusal)

# %%
# Now it has three quarters of the patients, and a quarter of the others. The check measures each
# scan's resolution and noise, so it would see this even without the column of sites.
is_old = is_ad != (healthy.table.groupby("label").cumcount() % 4 == 0)
cohort = scanned(healthy, is_old)
print(check_cohort(cohort, progress=False).acquisition.T)

# %%
# The study blurs the sharper scans to match, and gives the accuracy among scans that were made
# alike. The scanner alone would have reached about 0.75.
print(run_study(cohort, "volume", **quick))

# %%
# A real deficit is still found. ``adjust="site"`` also takes each site's own shift and scale out
# of every voxel.
cohort = scanned(make_pet_cohort(32, 32, effect=1.5, voxel_size=5), is_old)
study = run_study(cohort, "volume", adjust="site", **quick)
print(study)
print(study.sites.filter(regex="site|people|balanced").round(2))

# %%
# A model that adjusts for site refuses one that it has never seen. It can learn that site from
# scans of its healthiest class.
model = FDNNDecoder(adjust="site").fit(cohort)
third = make_pet_cohort(3, 12, effect=1.5, voxel_size=5, random_state=1)
third.table["site"] = "Third"
model.add_site(third[third.labels == "EMCI"])
print(model.assess(third[third.labels == "AD"]))

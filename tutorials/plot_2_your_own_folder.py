"""
Your own ADNI or BIDS folder
============================

From a download to checked, masked arrays. A synthetic cohort, written as ADNI lays its files out,
stands in for yours. The scans must already be normalised to MNI space.
"""

# %%
# Load
# ----
# Give the table and the folder. Each person here has two visits, and we keep the first. For BIDS
# derivatives or Clinica, the same call takes ``participants.tsv``.
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import nibabel as nib
import numpy as np

from fdnn_neuro import PETMasker, check_cohort, load_cohort, plotting
from fdnn_neuro.datasets import make_pet_cohort

scratch = TemporaryDirectory()
folder = Path(scratch.name)
make_pet_cohort(14, 10, n_visits=2, voxel_size=4, output_dir=folder, layout="adni")

cohort = load_cohort(folder / "collection.csv", folder / "ADNI", scans="first")
print(cohort)
print(cohort.left_out["reason"].value_counts())

# %%
# Check
# -----
# We spoil two scans, as a failed normalisation and a short field of view would.
first, second = (nib.load(path) for path in cohort.imgs[:2])
cohort.imgs[0] = nib.Nifti1Image(first.get_fdata()[..., ::-1], first.affine)
is_covered = np.arange(second.shape[2]) > 5
cohort.imgs[1] = nib.Nifti1Image(second.get_fdata() * is_covered, second.affine)

check = check_cohort(cohort, progress=False)
print(check.flagged[["subject", "coverage", "likeness", "flags"]].to_string())
plotting.plot_scans(check.thumbnails, check.mask_img)

# %%
# Mask, resample and scale
# ------------------------
# A flag removes nothing, so we leave those two out ourselves. By default each scan is divided by
# its own mean in the brain. Here we ask for SUVR by the pons, on a 6 mm grid, a little smoothed.
masker = PETMasker(reference="pons", target_affine=6 * np.eye(3), smoothing_fwhm=6)
volumes = masker.fit_transform(cohort.imgs[2:])
print(volumes.shape, volumes.dtype)

# %%
# The arrays go back into images for nilearn or any viewer. ``run_study`` and ``FDNNDecoder`` take
# the same options.
mean, one = masker.inverse_transform([volumes.mean(axis=0), volumes[0]])
captioned = {"Mean SUVR (synthetic)": mean, "One scan": one}
plotting.plot_scans(captioned, masker.mask_img_)
scratch.cleanup()
plt.show()

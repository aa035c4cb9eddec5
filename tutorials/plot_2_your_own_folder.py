"""
From an ADNI download to its report
===================================

The scans come as the scanner wrote them: DICOM, with each head in its own pose. A small synthetic
cohort, laid out as ADNI lays out a download, stands in for yours. On the command line this whole
page is ``fdnn-neuro study collection.csv --images ADNI --out results``.
"""

# %%
# Load
# ----
# Give the table and the folder. The tracer and the scanner come from the headers. For BIDS or
# Clinica, the same call takes ``participants.tsv``.
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt

from fdnn_neuro import (
    PETMasker,
    check_cohort,
    load_cohort,
    plotting,
    register_to_mni,
    run_study,
)
from fdnn_neuro.datasets import make_pet_cohort

scratch = TemporaryDirectory()
folder = Path(scratch.name)
as_downloaded = {"space": "scanner", "layout": "adni", "file_format": "dicom"}
make_pet_cohort(
    16, 14, effect=1.5, voxel_size=4, output_dir=folder, **as_downloaded
)

cohort = load_cohort(folder / "collection.csv", folder / "ADNI")
print(cohort)
print(cohort.table[["subject", "label", "tracer", "scanner"]].head(3))

# %%
# Register one scan
# -----------------
# A study does this by itself, but it is also a step of its own. The result is an image for nilearn
# or any viewer, and ``registration.apply`` takes a mask along with it.
registration = register_to_mni(cohort.imgs[0])
print(registration, registration.img.shape)

# %%
# Check them all
# --------------
# The voxels show that these scans are not in MNI space, so all are registered. Look at the worst
# before you go on: the cortex should fill the red line, and the blue one should enclose the darker
# white matter. A scan that fails the automatic test is refused.
check = check_cohort(cohort, progress=False)
plotting.plot_outlines(
    check.scans, check.pictures, check.outline, 4, synthetic=True
)

# %%
# Study
# -----
# The registrations were kept, so the study starts at once. The profile peaks where the phantom's
# deficit was planted.
study = run_study(cohort, cv=5, n_permutations=0, progress=False)
print(study)
plotting.plot_slice_profile(study.scores, study.maps)
study.generate_report().save_as_html("download.html")

# %%
# Arrays of your own
# ------------------
# ``PETMasker`` gives the registered scans as arrays. By default each is divided by its own mean in
# the brain. Here we ask for SUVR by the pons, a little smoothed. ``run_study`` and ``FDNNDecoder``
# take the same options.
masker = PETMasker(reference="pons", smoothing_fwhm=6)
volumes = masker.fit_transform(cohort.imgs)
mean, one = masker.inverse_transform([volumes.mean(axis=0), volumes[0]])
plotting.plot_scans(
    {"Mean SUVR (synthetic)": mean, "One scan": one}, masker.mask_img_
)
scratch.cleanup()
plt.show()

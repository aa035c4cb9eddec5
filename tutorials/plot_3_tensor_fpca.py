"""
What tensor-product FPCA sees
=============================

The networks never see voxels. They see a few scores for each scan, and this is where those come
from. The cohort is synthetic.
"""

# %%
# One axial slice of 124 scans.
import matplotlib.pyplot as plt

from fdnn_neuro import PETMasker, TensorFPCA
from fdnn_neuro.datasets import make_pet_cohort

cohort = make_pet_cohort(voxel_size=3)
slices = PETMasker(view="z=34").fit_transform(cohort.imgs)
fpca = TensorFPCA(n_components=40).fit(slices)

# %%
# First, each axis gets its own eigenfunctions. Their products span a small space of images, so no
# covariance between pairs of voxels is ever needed.
figure, panels = plt.subplots(1, 2, figsize=(8, 2.6), layout="constrained")
titles = ("Left to right", "Posterior to anterior")
for axis, axes in enumerate(panels):
    axes.plot(fpca.axis_components_[axis][:3].T)
    axes.set(title=titles[axis], xlabel="Voxel")
figure.legend(["First", "Second", "Third"], loc="outside right center")

# %%
# Second, a PCA within that space gives eigenimages, in order of variance. No label was used, yet
# the planted deficit is among the first: it is one of the main ways in which these scans differ.
figure, panels = plt.subplots(1, 4, figsize=(8, 2.6), layout="constrained")
eigenimages, shares = fpca.components_[:4], fpca.explained_variance_ratio_[:4]
reach = abs(eigenimages).max()
for axes, image, share in zip(panels, eigenimages, shares, strict=True):
    axes.imshow(image.T, "RdBu_r", origin="lower", clim=(-reach, reach))
    axes.set_title(f"{share:.1%} of the variance", size=10)
    axes.set_axis_off()

# %%
# Scores give a scan back only in part. Here is how one differs from the mean, and what 5 and 40
# scores keep of that.
figure, panels = plt.subplots(1, 3, figsize=(6, 2.6), layout="constrained")
scan = slices[cohort.table["severity"].argmax()]
versions = {"The scan": scan}
for count in (5, 40):
    scores = fpca.transform(scan[None])
    scores[:, count:] = 0
    versions[f"{count} scores"] = fpca.inverse_transform(scores)[0]
for axes, (title, image) in zip(panels, versions.items(), strict=True):
    axes.imshow((image - fpca.mean_).T, "RdBu_r", origin="lower", clim=(-0.3, 0.3))
    axes.set_title(title, size=10)
    axes.set_axis_off()
plt.show()

"""
From a saved model to one patient's report
==========================================

Train once, save one file, and read new scans with it later. All scans here are synthetic, and the
result is never a diagnosis.
"""

# %%
# The file holds the preprocessing and the norms too, but nobody's ID, path or image.
import matplotlib.pyplot as plt
import nibabel as nib
from nilearn.plotting import plot_stat_map

from fdnn_neuro import fit_model, load_model, plotting
from fdnn_neuro.datasets import make_pet_cohort

fit_model(make_pet_cohort(voxel_size=4), progress=False).save("ad_vs_emci.fdnn")

# %%
# Later: six new people, and a scan that was stored upside down. That one gets no label. The
# classes overlap, so on other people some labels will be wrong. The probabilities assume that AD
# and EMCI are equally common; give ``priors`` to the decoder if they are not.
model = load_model("ad_vs_emci.fdnn")
new = make_pet_cohort(3, 3, voxel_size=4, random_state=1)
worst = new.table["severity"].argmax()
patient, age = new.imgs[worst], {"age": new.table["age"][worst]}
upside_down = nib.Nifti1Image(patient.get_fdata()[..., ::-1], patient.affine)
results = model.assess([*new.imgs, upside_down]).assign(truth=[*new.labels, "AD"])
print(results.drop(columns="image").round(2).to_string())

# %%
# Where does the most affected patient differ from the EMCI group at that age? Blue is lost uptake.
found = model.examine(patient, age)
print(found["regions"].nsmallest(3, "left_z").round(2).to_string(index=False))
plot_stat_map(
    found["z_map"], threshold=2, cut_coords=(-4, -56, 32), title="z (synthetic)"
)

# %%
# Each slice has a model of its own. Those far from the deficit are no better than chance.
print(
    found["slices"][["view", "probability", "balanced_accuracy"]]
    .round(2)
    .to_string(index=False)
)

# %%
# What drove the decision on the whole volume? Red is evidence for AD.
plotting.plot_attribution(model.explain(patient))

# %%
# One page holds all of this, with surface projections.
model.generate_report(patient, age).save_as_html("patient.html")
plt.show()

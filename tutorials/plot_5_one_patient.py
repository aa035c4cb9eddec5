"""
From a saved model to one patient's report
==========================================

Train once, save one file, and read new scans with it later. All scans here are synthetic, and the
result is never a diagnosis.
"""

# %%
# The file holds the preprocessing too, but nobody's ID, path or image.
import nibabel as nib

from fdnn_neuro import FDNNDecoder, load_model, plotting
from fdnn_neuro.datasets import make_pet_cohort

cohort = make_pet_cohort(voxel_size=4)
FDNNDecoder().fit(cohort.imgs, cohort.labels).save("ad_vs_emci.fdnn")

# %%
# Later: two new people, and a scan that was stored upside down. The model gives that one no label.
model = load_model("ad_vs_emci.fdnn")
new = make_pet_cohort(1, 1, voxel_size=4, random_state=4)
patient = new.imgs[list(new.labels).index("AD")]
upside_down = nib.Nifti1Image(patient.get_fdata()[..., ::-1], patient.affine)
print(model.assess([*new.imgs, upside_down]).round(2).to_string())
print("Truth:", *new.labels)

# %%
# Those probabilities assume that AD and EMCI are equally common; give ``priors`` to the decoder if
# they are not. What drove the decision? Red is evidence for AD.
maps = model.explain(patient)
plotting.plot_attribution(maps)

# %%
# The same evidence, added up slice by slice.
plotting.plot_slice_evidence(maps["attribution"], ("EMCI", "AD"))

# %%
# One page holds these, and the scan's place among the training groups.
model.generate_report(patient).save_as_html("patient.html")

"""
From a saved model to one patient's report
==========================================

Train once, save one file, and read new scans with it later. All scans here are synthetic, and the
result is never a diagnosis.
"""

# %%
# The file holds the preprocessing too, but nobody's ID, path or image.
import matplotlib.pyplot as plt
import nibabel as nib

from fdnn_neuro import FDNNDecoder, load_model, plotting
from fdnn_neuro.datasets import make_pet_cohort

cohort = make_pet_cohort(voxel_size=4)
FDNNDecoder().fit(cohort.imgs, cohort.labels).save("ad_vs_emci.fdnn")

# %%
# Later: six new people, and a scan that was stored upside down. That one gets no label. The
# classes overlap, so on other people some labels will be wrong.
model = load_model("ad_vs_emci.fdnn")
new = make_pet_cohort(3, 3, voxel_size=4, random_state=1)
patient = new.imgs[new.table["severity"].argmax()]
upside_down = nib.Nifti1Image(patient.get_fdata()[..., ::-1], patient.affine)
results = model.assess([*new.imgs, upside_down]).assign(truth=[*new.labels, "AD"])
print(results.drop(columns="image").round(2).to_string())

# %%
# Those probabilities assume that AD and EMCI are equally common; give ``priors`` to the decoder if
# they are not. What drove the decision on the most affected patient? Red is evidence for AD.
maps = model.explain(patient)
plotting.plot_attribution(maps)

# %%
# The same evidence, added up slice by slice.
plotting.plot_slice_evidence(maps["attribution"], ("EMCI", "AD"))

# %%
# One page holds these, and the scan's place among the training groups.
model.generate_report(patient).save_as_html("patient.html")
plt.show()

"""
Real data: dementia against controls in OASIS
=============================================

nilearn can download grey-matter maps from the OASIS cross-sectional MRI study. They are not PET,
but they are real, normalised and labelled. Using them means accepting OASIS's data usage agreement.

This tutorial needs the network, so the manual does not run it and we claim no figure for it.
"""

# %%
# A clinical dementia rating (CDR) above zero counts as dementia. Young adults have no rating, and
# we keep people of 60 or more so that age separates the groups less.
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from nilearn.datasets import fetch_oasis_vbm

from fdnn_neuro import load_cohort, plotting, run_study

oasis = fetch_oasis_vbm()
people = oasis.ext_vars.dropna(subset="cdr").query("age >= 60")
maps = {Path(path).parent.name: path for path in oasis.gray_matter_maps}
table = pd.DataFrame(
    {
        "subject": people["id"],
        "image": people["id"].map(maps),
        "label": people["cdr"].gt(0).map({True: "dementia", False: "control"}),
        "age": people["age"],
        "sex": people["mf"],
    }
)
cohort = load_cohort(table, classes=("control", "dementia"))

# %%
# Grey-matter volume is already on a common scale, so it needs no reference. Smoothing is usual for
# such maps. Read FDNN beside the model of age and sex alone.
study = run_study(cohort, reference="none", smoothing_fwhm=8)
print(study)
plotting.plot_slice_profile(study.scores, study.maps)
study.generate_report().save_as_html("oasis.html")
plt.show()

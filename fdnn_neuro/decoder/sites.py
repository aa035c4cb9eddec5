"""Teach a fitted model a new site, from scans of the model's healthiest class."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..cohort.columns import label_key, tally
from ..cohort.people import people_of
from ..imaging.problems import refuse
from ..imaging.scans import Scan
from ..pipeline.covariates import places_among, read_covariate, require_covariate
from ..pipeline.data import Volumes
from ..pipeline.harmonising import FEWEST_AT_A_SITE
from .judging import read_for
from .training import fingerprint

if TYPE_CHECKING:
    from .estimator import FDNNDecoder


def learn_sites(decoder: FDNNDecoder, scans: list[Scan], table: pd.DataFrame) -> None:
    """Add each site of ``table`` that a decoder does not correct yet."""
    if not decoder.pipeline_.steps["sites"].is_used:
        raise ValueError("This model does not adjust for site, so it needs no new one.")
    if decoder.ordered_classes_ is None:
        raise ValueError("This model does not know its healthiest class. Fit it on a Cohort.")
    require_covariate(table, "site", len(scans))
    healthiest, known = decoder.ordered_classes_[0], decoder.pipeline_.steps["sites"].sites
    sites = read_covariate(table, "site")
    sites = sites.mask(places_among(sites, known) >= 0)
    if sites.isna().all():
        raise ValueError(f"These scans name no new site. The model knows {', '.join(known)}.")
    people = table["subject"] if "subject" in table else people_of(scans, np.zeros(len(scans)))[0]
    people, is_healthy = np.asarray(people), _are_of_class(decoder, healthiest, table)
    rows = {site: np.flatnonzero((sites == site) & is_healthy) for site in sites.dropna().unique()}
    labels = f" The labels are: {tally(table['label'])}." if "label" in table else ""
    refuse(
        [
            f"Site {site} needs at least {FEWEST_AT_A_SITE} people of the model's healthiest "
            f"class, {healthiest}, and has {count}.{labels}"
            for site, chosen in rows.items()
            if (count := len(set(people[chosen]))) < FEWEST_AT_A_SITE
        ]
    )
    pipeline, prints = decoder.pipeline_, decoder.training_["fingerprints"].split()
    for site, chosen in rows.items():
        cells = pipeline.steps["adjustment"].read(table.iloc[chosen], len(chosen))
        values = read_for(pipeline, [scans[row] for row in chosen]).volumes
        volumes = Volumes(values, pipeline.space, pd.DataFrame(cells, table.index[chosen]))
        features = volumes.consume(pipeline.view)
        prints += map(fingerprint, features.volumes.values)
        features = pipeline.steps["gaps"].transform(features)
        code = decoder.classes_.tolist().index(healthiest)
        step = pipeline.steps["sites"].with_site(site, features, code, people[chosen])
        pipeline = replace(pipeline, steps=pipeline.steps | {"sites": step})
    decoder.pipeline_ = pipeline
    decoder.training_ = decoder.training_ | {"fingerprints": " ".join(sorted(prints))}
    decoder._inputs = [*decoder._inputs, *(file for scan in scans for file in scan.files)]


def _are_of_class(decoder: FDNNDecoder, name: object, table: pd.DataFrame) -> np.ndarray:
    """Return which rows have a class's name or one of its labels. Without labels, all do."""
    if "label" not in table:
        return np.ones(len(table), bool)
    pooled = (decoder.training_["pools"] or {}).get(str(name), [])
    return table["label"].map(label_key).isin(set(map(label_key, [name, *pooled]))).to_numpy()

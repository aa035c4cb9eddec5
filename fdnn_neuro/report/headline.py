"""Say in a few sentences what a study or a validation found."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..cohort.columns import tally
from .wording import describe_view, estimate, gain, join, main_view, model_caveats


def headline(study: Mapping[str, Any]) -> list[str]:
    """Return a study's result in a sentence, then what must be read with it."""
    is_validation = "validation" in study["run"]["settings"]
    sentences = _validation_headline(study) if is_validation else _study_headline(study)
    if cause := study["check"]["confounded_by"]:
        sentences.insert(
            0,
            "This cohort is confounded, so its accuracy may be the scanner's and not the "
            f"disease's: the classes can be told apart by {cause}.",
        )
    return sentences


def main_metric(study: Mapping[str, Any]) -> str:
    """Return the column of the scores that leads: the accuracy within strata, if there are any."""
    has_strata = study["check"]["confounders"] and study["scores"]["within_accuracy"].notna().all()
    return "within_accuracy" if has_strata else "balanced_accuracy"


def _study_headline(study: Mapping[str, Any]) -> list[str]:
    scores, settings, metric = study["scores"], study["run"]["settings"], main_metric(study)
    by_model = {model: rows.set_index("view") for model, rows in scores.groupby("model")}
    accuracy = {model: rows[metric] for model, rows in by_model.items()}
    cohort = (
        f"{'In synthetic scans of' if study['run']['synthetic'] else 'In'} "
        f"{study['predictions']['subject'].nunique()} people"
    )
    task, n_classes = _task(settings["classes"]), len(settings["classes"])
    how = "held-out" if settings["n_splits"] == 1 else "cross-validated"
    best = study["best_slice"].iloc[0] if len(study["best_slice"]) else None
    has_best = best is not None and best[f"{metric}_low"] > 1 / n_classes
    if view := main_view(scores):
        main = by_model["fdnn"].loc[view]
        place, is_found = (
            describe_view(view, main["position_mm"]),
            _is_found(main, metric, settings),
        )
        sentences = [
            f"{cohort}, FDNN {_told(is_found)} {task} on {place}"
            f"{',' * (not is_found)} with a {how} balanced accuracy of "
            f"{_with_test(main, metric)}{_among(study)}, against {accuracy['linear'][view]:.2f} "
            "for a tuned linear model.",
            *_beside_chance(is_found, n_classes),
            *_over_all_scans(study, main),
        ]
    else:
        own, other = accuracy["fdnn"], accuracy["linear"]
        sentences = [
            f"{cohort}, FDNN {_told(has_best)} {task} on {len(own)} slices"
            f"{',' * (not has_best)} with {how} balanced accuracies of "
            f"{own.min():.2f} to {own.max():.2f}{_among(study)}, against {other.min():.2f} to "
            f"{other.max():.2f} for a tuned linear model."
        ]
    sentences += _caveats(study)
    names = {
        "meta_roi": "The chosen region" if settings.get("own_meta_roi") else "The usual FDG marker",
        "acquisition": "Acquisition alone",
    }
    sentences += [
        f"{name} reached {by_model[model]['balanced_accuracy'].iloc[0]:.2f}."
        for model, name in names.items()
        if model in by_model
    ]
    sentences += _added_value(study, view)
    if best is not None:
        name = best["most_picked"]
        place = describe_view(name, by_model["fdnn"]["position_mm"][name]).removeprefix(
            "the slice "
        )
        reached = f"picked anew within each training set, reached {estimate(best, metric)}"
        sentences.append(
            f"The best slice, {reached}; {place} was picked most often."
            if has_best
            else f"No slice stood out from chance: the best, {reached}."
        )
    return sentences


def _added_value(study: Mapping[str, Any], view: str | None) -> list[str]:
    """Say what the covariates reach alone, and what the scan adds to them."""
    alone = study["scores"][study["scores"]["model"] == "covariates"]
    if alone.empty:
        return []
    names = join(study["run"]["settings"]["covariates"])
    text = f"{names[0].upper()}{names[1:]} alone reached {alone['balanced_accuracy'].iloc[0]:.2f}"
    for row in study["added_value"].to_dict("records"):
        if (row["view"], row["added_to"]) == (view, "covariates"):
            text += f"; adding the scan changed their AUC by {gain(row, 'auc_difference')}"
    return [f"{text}."]


def _task(classes: list[Any]) -> str:
    """Return "AD from EMCI", or "CN, MCI and AD apart"."""
    if len(classes) == 2:
        return f"{classes[1]} from {classes[0]}"
    return f"{join(list(map(str, classes)))} apart"


def _among(study: Mapping[str, Any]) -> str:
    is_within = main_metric(study) == "within_accuracy"
    return f" within scans of the same {join(study['check']['confounders'])}" * is_within


def _over_all_scans(study: Mapping[str, Any], row: Mapping[str, Any]) -> list[str]:
    """Say why the leading accuracy is the one within strata, or why it cannot be."""
    if not (confounders := join(study["check"]["confounders"])):
        return []
    if main_metric(study) == "balanced_accuracy":
        return [f"No scans of the same {confounders} hold every class, so there is no fair figure."]
    overall = estimate(row, "balanced_accuracy")
    return [f"The classes differ in {confounders}; ignoring that, it reached {overall}."]


def _with_test(row: Mapping[str, Any], metric: str) -> str:
    """Return a balanced accuracy with its interval and any p-value."""
    value, low, high = (row[f"{metric}{end}"] for end in ("", "_low", "_high"))
    test = "" if pd.isna(row["p_value"]) else f"; permutation p = {row['p_value']:.2g}"
    return f"{value:.2f} (95% interval {low:.2f}–{high:.2f}{test})"


def _is_found(row: Mapping[str, Any], metric: str, settings: Mapping[str, Any]) -> bool:
    """Whether the interval rules out chance, and any test does as far as its size allows."""
    is_above = row[f"{metric}_low"] > 1 / len(settings["classes"])
    return bool(is_above and not row["p_value"] > max(0.05, 1 / (1 + settings["n_permutations"])))


def _told(is_found: bool) -> str:
    return "told" if is_found else "was not shown to tell"


def _beside_chance(is_found: bool, n_classes: int) -> list[str]:
    if not is_found:
        return [f"That does not rule out chance, which is {1 / n_classes:.2f}."]
    return [f"Chance is {1 / n_classes:.2f}."] * (n_classes > 2)


def _validation_headline(study: Mapping[str, Any]) -> list[str]:
    # A model with covariates comes after its two parts.
    settings, row, flagged = study["run"]["settings"], study["scores"].iloc[-1], study["flagged"]
    model, scans = settings["validation"], study["predictions"]
    scans = scans[scans["model"] == row["model"]]
    is_found = _is_found(row, main_metric(study), settings)
    n_people = scans["subject"][scans["predicted"].notna()].nunique()
    is_renamed = list(map(str, model["classes"])) != list(map(str, settings["classes"]))
    sentences = [
        f"{'In synthetic scans of' if study['check']['is_synthetic'] else 'In'} {n_people} "
        f"people, the saved model {_told(is_found)} {_task(settings['classes'])} on "
        f"{describe_view(row['view'], row['position_mm'])}"
        f"{',' * (not is_found)} with a balanced accuracy of "
        f"{_with_test(row, main_metric(study))}{_among(study)}.",
        *_beside_chance(is_found, len(settings["classes"])),
        *_over_all_scans(study, row),
        *_added_value(study, row["view"]),
    ]
    if len(flagged):
        # A person's share of right answers, over all their scans, flagged or not.
        right = (scans["predicted"] == scans["label"]).groupby([scans["label"], scans["subject"]])
        sentences.append(
            f"It gave no label to {len(flagged)} of {len(scans)} scans, which are left out of "
            f"that: {tally(flagged['label'])}. Counted as errors, they would make it "
            f"{right.mean().groupby(level=0).mean().mean():.2f}."
        )
    if is_renamed:
        sentences.append(f"It was trained to tell {_task(model['classes'])}.")
    if model["accuracy"]:
        sentences.append(
            f"In its own cohort it reached {estimate(model['accuracy'], 'balanced_accuracy')}"
            f"{', but under equal priors' * (len(set(model['priors'])) > 1)}."
        )
        sentences += model_caveats(model["accuracy"])
    checked = "None of these scans has the checksum of a training scan, but the model"
    sentences.append(
        f"{checked if model['knows_its_scans'] else 'The model'} holds no names, so the test is "
        "fair only if none of these people was in its training set."
    )
    return sentences + _caveats(study)


def _caveats(study: Mapping[str, Any]) -> list[str]:
    """Return what is known of the cohort that could make its accuracy too high."""
    mixtures = study["run"]["settings"]["scan_selection"].get("mixtures")
    mixed = [f"The cohort mixes {join(mixtures)}, which a model could learn."] if mixtures else []
    return _doubts_about_people(study["check"]) + mixed


def _doubts_about_people(check: Mapping[str, Any]) -> list[str]:
    if n_alike := check["scans"]["alike"].sum():
        cause = f"{n_alike} scans look like another subject's"
    elif check["people_unnamed"]:
        cause = "The table has no subject column, so each scan counted as a person"
    else:
        return []
    return [f"{cause}; if anyone is counted twice, the accuracy is too high."]

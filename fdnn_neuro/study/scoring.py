"""From held-out outcomes to the study's tables."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..cohort.people import person_weights
from ..imaging.views import View
from ..pipeline.covariates import read_covariate
from ..pipeline.outcome import Outcome
from ..report.wording import main_view
from . import metrics
from .crossvalidation import COMBINED, ViewOutcomes
from .folds import Fold
from .inference import auc_difference, calibration_slope, predictive_values
from .metrics import Answers

# Folds share training people, so a cross-validated estimate varies more than one from as many
# independent tests. Intervals are computed as if there were this many times fewer people.
# A single split tests one model on independent people, and needs no such allowance.
VARIANCE_INFLATION = 1.5


class Scorer:
    """Judges outcomes on a cohort's test rows, which run fold after fold.

    Models number the classes as the labels sort. Here they are put in the cohort's order.

    Parameters
    ----------
    cohort : Cohort
    labellings : ndarray of shape (1 + n_permutations, n)
    folds : list of Fold
    strata : ndarray of shape (n,)
        Scans that are alike in everything that goes with the class share a number.
    priors : ndarray, optional
        The share of each of the cohort's classes that the probabilities assume; by default equal.
    prevalence : float, optional
        That of the last class, at which predictive values are wanted.
    """

    def __init__(
        self,
        cohort: Cohort,
        labellings: np.ndarray,
        folds: list[Fold],
        strata: np.ndarray,
        priors: np.ndarray | None = None,
        prevalence: float | None = None,
    ) -> None:
        labels, subjects = np.asarray(cohort.labels), np.asarray(cohort.subjects)
        self.rows = np.concatenate([fold.test for fold in folds])
        self.splits = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
        self.inflation = VARIANCE_INFLATION if len(folds) > 1 else 1
        self.weights = person_weights(subjects[self.rows]) / self.inflation
        self._priors, self._prevalence = priors, prevalence
        self._people = pd.factorize(subjects[self.rows])[0]
        self._codes = np.searchsorted(np.unique(labels), cohort.classes)
        self._classes, self._places = np.unique(labels)[self._codes], np.argsort(self._codes)
        self._truths = self._places[labellings[:, self.rows]]
        self._within = metrics.stratum_weights(self._truths, strata[self.rows], self.weights)
        self._table = cohort.table.iloc[self.rows]
        self._tested = {
            "split": self.splits,
            "subject": subjects[self.rows],
            "image": cohort.table["image"].to_numpy()[self.rows],
            "label": labels[self.rows],
        }

    def answers(self, outcomes: list[Outcome]) -> Answers:
        """Join one model's outcomes on all folds, under the true labels."""
        scores, probabilities = (
            np.concatenate([getattr(outcome, name) for outcome in outcomes])[:, self._codes]
            for name in ("scores", "probabilities")
        )
        by_fold = [outcome.calls[0] for outcome in outcomes]
        calls = self._places[np.concatenate(by_fold)]
        return Answers(self._truths[0], calls, scores, probabilities, self.weights)

    def summary(self, outcomes: list[Outcome]) -> dict[str, float]:
        """Return every metric of one model's outcomes, with its interval."""
        answers = self.answers(outcomes)
        within = metrics.mean_recall(answers._replace(weights=self._within[0]))
        summary = metrics.summarise(answers, self._priors) | metrics.named(
            "within_accuracy", within
        )
        summary |= calibration_slope(answers, self._priors)
        return summary | (predictive_values(answers, self._prevalence) if self._prevalence else {})

    def gain(self, outcomes: list[Outcome], others: list[Outcome]) -> dict[str, float]:
        """Return by how much one model's balanced accuracy and AUC exceed another's."""
        pair = self.answers(outcomes), self.answers(others)
        return metrics.paired_difference(*pair) | auc_difference(*pair, self._people)

    def tables(self, by_view: Mapping[View, ViewOutcomes]) -> dict[str, pd.DataFrame]:
        """Return those of a Study's tables that come from outcomes alone."""
        rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        predictions = []
        for view, by_model in by_view.items():
            for base in ("covariates", "fdnn") if COMBINED in by_model else ():
                gain = self.gain(by_model[COMBINED], by_model[base])
                rows["added_value"].append({"view": view.name, "added_to": base} | gain)
            for model, outcomes in by_model.items():
                name, answers = {"view": view.name, "model": model}, self.answers(outcomes)
                place = {"p_value": np.nan, "position_mm": view.position}
                rows["scores"].append(name | self.summary(outcomes) | place)
                predictions.append(pd.DataFrame(name | self._tested | self._columns(answers)))
                if model != "fdnn":
                    gain = self.gain(by_model["fdnn"], outcomes)
                    rows["comparisons"].append({"view": view.name, "baseline": model} | gain)
                for table, details in self._by_class(answers).items():
                    rows[table] += [name | detail for detail in details]
        names = "scores", "comparisons", "added_value", "recalls", "pairs", "confusion"
        tables = {name: pd.DataFrame(rows[name]) for name in names}
        tables["scores"]["p_value"] = self._p_values(by_view)
        tables["predictions"] = pd.concat(predictions, ignore_index=True)
        main = next((v for v in by_view if v.name == main_view(tables["scores"])), None)
        answers = self.answers(by_view[main]["fdnn"] if main else _pick_slices(by_view, "fdnn")[1])
        groups = {"sites": self._by_group("site", answers), "sexes": self._by_group("sex", answers)}
        return tables | groups | {"best_slice": self._best_slice(by_view)}

    def _by_group(self, column: str, answers: Answers) -> pd.DataFrame:
        """Return each group's people and metrics. Those that need an absent class are NaN."""
        if column not in self._table:
            return pd.DataFrame()
        rows, subjects = [], self._tested["subject"]
        groups = read_covariate(self._table, column).fillna("unknown").to_numpy()
        for group in sorted(set(groups)):
            here = groups == group
            counts = {
                f"people_{name}": len(set(subjects[here & (answers.truth == place)]))
                for place, name in enumerate(self._classes)
            }
            # Someone who was scanned at two sites counts once at each.
            weights = person_weights(subjects[here]) / self.inflation
            local = Answers(*(part[here] for part in answers))._replace(weights=weights)
            rows.append({column: group} | counts | metrics.summarise(local, self._priors))
        return pd.DataFrame(rows)

    def _p_values(self, by_view: Mapping[View, ViewOutcomes]) -> np.ndarray:
        """Return a p-value for each view and model, or NaN if it was not refitted on shuffles."""
        entries = [entry for by_model in by_view.values() for entry in by_model.items()]
        accuracies: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
        # If no stratum has every class, shuffles within strata still give a valid test.
        weights = self._within if self._within.any() else self.weights
        for row, (model, outcomes) in enumerate(entries):
            if len(outcomes[0].calls) > 1:
                calls = self._places[np.hstack([outcome.calls for outcome in outcomes])]
                accuracies[model][row] = metrics.balanced_accuracy(calls, self._truths, weights)
        p_values = np.full(len(entries), np.nan)
        for by_row in accuracies.values():
            p_values[list(by_row)] = metrics.max_statistic_p_values(np.array([*by_row.values()]))
        return p_values

    def _best_slice(self, by_view: Mapping[View, ViewOutcomes]) -> pd.DataFrame:
        """Score the whole procedure of picking a slice: each fold picks on its training set."""
        rows, n_slices = [], sum(np.isfinite(view.position) for view in by_view)
        for model in ("fdnn", "linear") if n_slices > 1 else ():
            usual, outcomes = _pick_slices(by_view, model)
            rows.append({"model": model} | self.summary(outcomes) | usual)
        return pd.DataFrame(rows)

    def _columns(self, answers: Answers) -> dict[str, Any]:
        """Return the columns of ``predictions`` that a model fills."""
        columns = {
            "predicted": self._classes[answers.calls],
            "decision": answers.log_odds(-1),
            "probability": answers.probabilities[:, -1],
        }
        if len(self._classes) > 2:
            names = (f"probability_{name}" for name in self._classes)
            columns |= dict(zip(names, answers.probabilities.T, strict=True))
        return columns

    def _by_class(self, answers: Answers) -> dict[str, list[dict[str, Any]]]:
        """Return rows for the tables of each class and pair. For two, the scores say it all."""
        names = self._classes.tolist()
        if len(names) == 2:
            return {}
        people = self.weights * len(set(self._tested["subject"])) / self.weights.sum()
        counts = np.zeros((len(names), len(names)))
        np.add.at(counts, (answers.truth, answers.calls), people)
        return {
            "recalls": [
                {"label": name} | metrics.named("recall", metrics.recall(answers, place))
                for place, name in enumerate(names)
            ],
            "pairs": [
                {"negative": names[first], "positive": names[second]}
                | metrics.named("auc", metrics.pair_auc(answers, first, second))
                for first, second in combinations(range(len(names)), 2)
            ],
            "confusion": [
                {"label": names[true], "predicted": names[called], "people": count}
                for (true, called), count in np.ndenumerate(counts)
            ],
        }


def _pick_slices(
    by_view: Mapping[View, ViewOutcomes], model: str
) -> tuple[dict[str, Any], list[Outcome]]:
    """Return the slice that folds picked most often, and each fold's outcome on its own pick."""
    slices = [view for view in by_view if np.isfinite(view.position)]
    picks = np.argmin([[o.inner_loss for o in by_view[v][model]] for v in slices], axis=0)
    counts = np.bincount(picks)
    usual = {"most_picked": slices[counts.argmax()].name, "share": counts.max() / len(picks)}
    return usual, [by_view[slices[pick]][model][fold] for fold, pick in enumerate(picks)]

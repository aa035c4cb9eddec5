"""From held-out decisions to the study's tables."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..cohort.people import person_weights
from ..imaging.views import View
from . import metrics
from .crossvalidation import ViewOutcomes
from .folds import Fold
from .outcomes import Outcome

# Folds share training people, so a cross-validated estimate varies more than one from as many
# independent tests. Intervals are computed as if there were this many times fewer people.
VARIANCE_INFLATION = 1.5


class Scorer:
    """Judges decisions on a cohort's test rows, which run fold after fold.

    Models decide between the sorted labels. Here decisions are turned towards the positive class.
    """

    def __init__(
        self, cohort: Cohort, people: np.ndarray, labellings: np.ndarray, folds: list[Fold]
    ) -> None:
        self.rows = np.concatenate([fold.test for fold in folds])
        self.splits = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
        self.weights = person_weights(people[self.rows]) / VARIANCE_INFLATION
        labels = np.asarray(cohort.labels)
        self._sorted_classes = np.unique(labels)
        self._sign = 1 if self._sorted_classes[1] == cohort.classes[1] else -1
        self._positive = labels[self.rows] == cohort.classes[1]
        self._is_second = labellings[:, self.rows] > 0
        self._tested = {
            "split": self.splits,
            "subject": np.asarray(cohort.subjects)[self.rows],
            "image": cohort.table["image"].to_numpy()[self.rows],
            "label": labels[self.rows],
        }

    def decisions(self, outcomes: list[Outcome]) -> np.ndarray:
        """Return decisions that are positive for the positive class, under the true labels."""
        return self._sign * np.concatenate([outcome.decisions for outcome in outcomes])

    def tables(self, by_view: Mapping[View, ViewOutcomes]) -> dict[str, pd.DataFrame]:
        """Return the ``scores``, ``predictions``, ``comparisons`` and ``best_slice`` of a Study."""
        scores: list[dict[str, Any]] = []
        predictions, comparisons = [], []
        tested: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
        for view, by_model in by_view.items():
            fdnn = self._correct(by_model["fdnn"])[0]
            for model, outcomes in by_model.items():
                name, correct = {"view": view.name, "model": model}, self._correct(outcomes)
                if len(correct) > 1:
                    truths = self._is_second[: len(correct)]
                    tested[model][len(scores)] = metrics.balanced_accuracy(
                        correct, truths, self.weights
                    )
                place = {"p_value": np.nan, "position_mm": view.position}
                scores.append(name | self._summary(outcomes) | place)
                predictions.append(pd.DataFrame(name | self._tested | self._guesses(outcomes)))
                if model != "fdnn":
                    gain = metrics.paired_difference(fdnn, correct[0], self._positive, self.weights)
                    comparisons.append({"view": view.name, "baseline": model} | gain)
        table = pd.DataFrame(scores)
        for own in tested.values():
            table.loc[list(own), "p_value"] = metrics.max_statistic_p_values(
                np.array([*own.values()])
            )
        return {
            "scores": table,
            "predictions": pd.concat(predictions, ignore_index=True),
            "comparisons": pd.DataFrame(comparisons),
            "best_slice": self._best_slice(by_view),
        }

    def _best_slice(self, by_view: Mapping[View, ViewOutcomes]) -> pd.DataFrame:
        """Score the whole procedure of picking a slice: each fold picks on its training set."""
        slices = [view for view in by_view if np.isfinite(view.position)]
        rows = []
        for model in ("fdnn", "linear") if len(slices) > 1 else ():
            picks = np.argmin([[o.inner_loss for o in by_view[v][model]] for v in slices], axis=0)
            outcomes = [by_view[slices[pick]][model][fold] for fold, pick in enumerate(picks)]
            counts = np.bincount(picks)
            usual = {
                "most_picked": slices[counts.argmax()].name,
                "share": counts.max() / len(picks),
            }
            rows.append({"model": model} | self._summary(outcomes) | usual)
        return pd.DataFrame(rows)

    def _correct(self, outcomes: list[Outcome]) -> np.ndarray:
        calls = np.hstack([outcome.calls for outcome in outcomes])
        return calls == self._is_second[: len(calls)]

    def _summary(self, outcomes: list[Outcome]) -> dict[str, Any]:
        guesses, correct = self._guesses(outcomes), self._correct(outcomes)[0]
        return metrics.summarise(
            guesses["decision"], guesses["probability"], correct, self._positive, self.weights
        )

    def _guesses(self, outcomes: list[Outcome]) -> dict[str, Any]:
        calls = np.concatenate([outcome.calls[0] for outcome in outcomes])
        of_second = np.concatenate([outcome.probabilities for outcome in outcomes])
        return {
            "predicted": self._sorted_classes[calls.astype(int)],
            "decision": self.decisions(outcomes),
            "probability": of_second if self._sign > 0 else 1 - of_second,
        }

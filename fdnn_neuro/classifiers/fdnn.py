"""The functional deep neural network classifier."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..decomposition import TensorFPCA, most_components
from ..network import check_device
from .ensemble import Problem, Recipe, fit_ensembles, number_people
from .scaling import ScoreScaler

N_COMPONENTS = (5, 20, 80)
_GRIDS: dict[str, dict[str, Any]] = {
    "average": {"depth": 2, "width": 16, "bound": 1.0, "whitening": (1.0, 0.5, 0.0)},
    "holdout": {"depth": (1, 2, 3), "width": (16, 32), "bound": (0.5, 2.0), "whitening": 0.5},
}


class FDNNClassifier(ClassifierMixin, BaseEstimator):
    """Classify curves, images or volumes by ReLU networks on their FPCA scores.

    One :class:`~fdnn_neuro.TensorFPCA` basis is fitted without labels. Networks with bounded
    weights then minimise the hinge loss, and the sign of their mean output decides. Each
    network trains on equal numbers from the two classes, so their sizes do not tilt it.

    ``n_components``, ``depth``, ``width`` and ``bound`` each take one value or several. Every
    combination is a candidate.

    Parameters
    ----------
    n_components : int or sequence of int, default=(5, 20, 80)
        Scores that a network reads, J, cut down to those that the data have.
    selection : {"average", "holdout"}, default="average"
        "average" trains each candidate on whitened, half whitened and raw scores, and averages
        them all. "holdout" is the paper's rule: the candidate with the least error on a random
        fifth of the people is trained again on everyone.
    depth : int or sequence of int, optional
        Hidden layers, L. By default 2; for "holdout" (1, 2, 3).
    width : int or sequence of int, optional
        Units in each, p. By default 16; for "holdout" (16, 32).
    bound : float or sequence of float, optional
        Largest absolute weight or shift, B. By default 1; for "holdout" (0.5, 2).
    weight_decay : float, default=0.03
        The loss gains half of this times the sum of the squared parameters.
    n_steps : int, default=100
        Full-batch Adam steps.
    device : {"cpu", "cuda"}, default="cpu"
        Where to train. A fitted classifier needs only a CPU.
    random_state : int, RandomState or None, default=0
        Seed.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        Sorted labels. A positive decision means the second.
    fpca_ : TensorFPCA
        The basis.
    networks_ : list of Network
        Each has its ``architecture`` (L, J, p, B) and its ``parameters``.

    References
    ----------
    Wang, Cao & Shang, "Deep Neural Network Classifier for Multi-dimensional Functional Data".
    """

    def __init__(
        self,
        n_components: int | Sequence[int] = N_COMPONENTS,
        *,
        selection: str = "average",
        depth: int | Sequence[int] | None = None,
        width: int | Sequence[int] | None = None,
        bound: float | Sequence[float] | None = None,
        weight_decay: float = 0.03,
        n_steps: int = 100,
        device: str = "cpu",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_components = n_components
        self.selection = selection
        self.depth = depth
        self.width = width
        self.bound = bound
        self.weight_decay = weight_decay
        self.n_steps = n_steps
        self.device = device
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the basis, then the networks.

        Parameters
        ----------
        X : array-like of shape (n, *grid)
            Functions on a grid of one to three axes.
        y : array-like of shape (n,)
            Labels of two classes.
        groups : array-like of shape (n,), optional
            The person of each row. A person's rows share one weight and are never split.

        Returns
        -------
        self
        """
        recipe = make_recipe(self)
        images, labels = validate_data(
            self, X, y, allow_nd=True, dtype=[np.float64, np.float32], ensure_min_samples=2
        )
        self.classes_, signs = encode_labels(labels)
        people = np.arange(len(signs)) if groups is None else number_people(np.ravel(groups))
        check_consistent_length(signs, people)

        count = min(max(recipe.n_components), most_components(images.shape))
        self.fpca_ = TensorFPCA(count, random_state=self.random_state)
        scores = self.fpca_.set_output(transform="default").fit_transform(images)
        self._scaler = ScoreScaler.fit(scores)
        problem = Problem(self._scaler(scores), self._scaler.spreads, signs, people)
        (self._ensemble,) = fit_ensembles([problem], recipe)
        self.networks_ = self._ensemble.networks
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return the networks' mean output for ``X``, of shape (n, *grid); ±1 is the margin."""
        check_is_fitted(self)
        images = validate_data(self, X, allow_nd=True, dtype=[np.float64, np.float32], reset=False)
        return self._ensemble(self._scaler(self.fpca_.transform(images)))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class of each function in ``X``, of shape (n, *grid)."""
        is_second = self.decision_function(X) >= 0
        return self.classes_[is_second.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.classifier_tags.multi_class = False
        return tags


def encode_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the two sorted classes, and -1 or +1 for each label."""
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) == 1:
        raise ValueError(f"The labels hold one class, {classes[0]}; two are needed.")
    if len(classes) > 2:
        raise ValueError(f"Only binary classification is supported. Got {len(classes)} classes.")
    return classes, 2.0 * codes - 1


def make_recipe(classifier: FDNNClassifier) -> Recipe:
    """Check a classifier's parameters, and fill in those that its selection implies."""
    if classifier.selection not in _GRIDS:
        raise ValueError(f"selection must be 'average' or 'holdout', not {classifier.selection!r}.")
    check_device(classifier.device)
    given = {name: value for name, value in classifier.get_params().items() if value is not None}
    settings = _GRIDS[classifier.selection] | given

    def positives(name: str, kind: type) -> tuple[Any, ...]:
        values = np.ravel(settings.get(name, [])).tolist() or [None]
        return tuple(
            check_scalar(v, name, kind, min_val=0, include_boundaries="neither") for v in values
        )

    return Recipe(
        selection=classifier.selection,
        n_components=positives("n_components", Integral),
        depths=positives("depth", Integral),
        widths=positives("width", Integral),
        bounds=positives("bound", Real),
        whitenings=tuple(np.ravel(settings["whitening"])),
        weight_decay=check_scalar(classifier.weight_decay, "weight_decay", Real, min_val=0),
        n_steps=check_scalar(classifier.n_steps, "n_steps", Integral, min_val=1),
        device=classifier.device,
        seed=check_random_state(classifier.random_state).randint(2**31 - 1),
    )

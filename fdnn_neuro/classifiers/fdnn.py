"""The functional deep neural network classifier."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ..decomposition import TensorFPCA, fourier_scores, most_components
from ..network import Networks
from ..network.training import N_STEPS
from .base import LikelihoodClassifier, Priors
from .calibration import couple_pairs
from .ensemble import Problem, fit_ensembles
from .recipe import make_recipe
from .scaling import ScoreScaler
from .splits import number_people

N_COMPONENTS = (5, 20, 80)
# Curves are smoothed over a hundredth of their length, up to this many points, provided that
# neighbouring points correlate this much.
_MOST_SMOOTHING = 2.0
_LEAST_NEIGHBOUR_CORRELATION = 0.3


class FDNNClassifier(LikelihoodClassifier):
    """Classify curves, images or volumes by ReLU networks on their FPCA scores.

    One :class:`~fdnn_neuro.TensorFPCA` basis is fitted without labels, and networks with bounded
    weights minimise the hinge loss on its scores. Each trains on equal numbers from two classes,
    so their sizes do not tilt it. Their held-out outputs calibrate the result, so that
    ``decision_function`` gives log odds. More than two classes are compared in pairs.

    ``n_components``, ``depth``, ``width`` and ``bound`` each take one value or several. Every
    combination is a candidate.

    Parameters
    ----------
    n_components : int or sequence of int, default=(5, 20, 80)
        Scores that a network reads, J, cut down to those that the data have.
    selection : {"average", "holdout"}, default="average"
        "average" trains each candidate on whitened, half whitened and raw scores in five inner
        folds, and weighs them by their held-out loss. "holdout" is the paper's rule: the
        candidate with the least error on a random fifth of the people is trained on everyone.
    depth : int or sequence of int, optional
        Hidden layers, L. By default 2 for all but the largest J, beside nearly linear networks
        of one layer for all but the smallest; for "holdout" (1, 2, 3).
    width : int or sequence of int, optional
        Units in each layer, p. By default 16; for "holdout" (16, 32).
    bound : float or sequence of float, optional
        Largest absolute weight or shift, B. By default 1; for "holdout" (0.5, 2).
    weight_decay : float, default=0.02
        For a network that sees 64 people. It falls as the root of their number.
    n_steps : int, default=100
        Full-batch Adam steps.
    basis : {"fpca", "fourier"}, default="fpca"
        "fourier" is the fixed tensor Fourier basis of the authors' own code.
    smoothing : "auto" or float, default="auto"
        As in :class:`~fdnn_neuro.FPCA`. "auto" lightly smooths curves whose neighbouring points
        correlate. Images need none, since the tensor basis drops their finest detail.
    priors : dict or array-like, optional
        The share of each class among the cases to be predicted. By default they are equal,
        whatever the training set holds.
    device : {"cpu", "cuda", "cuda:N", "auto"}, default="cpu"
        Where to train; "auto" takes CUDA if there is any. A fitted classifier needs only a CPU.
    random_state : int, RandomState or None, default=0
        Seed.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (n_classes,)
        Sorted labels, and their priors. With two, a positive decision means the second.
    fpca_ : TensorFPCA or None
        The basis; None for "fourier".
    scaler_, ensembles_
        The scaling of its scores, and the weighted networks for each pair of classes.
    networks_ : list of Networks
        Stacks of networks, each with its ``architecture`` (L, J, p, B) and ``parameters``.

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
        weight_decay: float = 0.02,
        n_steps: int = N_STEPS,
        basis: str = "fpca",
        smoothing: str | float = "auto",
        priors: Priors = None,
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
        self.basis = basis
        self.smoothing = smoothing
        self.priors = priors
        self.device = device
        self.random_state = random_state

    def _fit_likelihoods(self, images: np.ndarray, codes: np.ndarray, people: np.ndarray) -> None:
        recipe = make_recipe(self.get_params())
        self._n_scores = recipe.n_components
        self.fpca_: TensorFPCA | None = None
        if self.basis == "fpca":
            self.fpca_ = TensorFPCA(
                min(self._n_scores, most_components(images.shape)),
                smoothing=_smoothing(images) if self.smoothing == "auto" else float(self.smoothing),
                random_state=self.random_state,
            )
            self.fpca_.set_output(transform="default").fit(images)
        elif self.basis != "fourier":
            raise ValueError(f"basis must be 'fpca' or 'fourier', not {self.basis!r}.")

        scores = self._basis_scores(images)
        self.scaler_ = ScoreScaler.fit(scores)
        inputs, problems = self.scaler_(scores), []
        for pair in combinations(range(len(self.classes_)), 2):
            rows = np.isin(codes, pair)
            own_codes = (codes[rows] == pair[1]).astype(int)
            own_people = number_people(people[rows])
            problems.append(Problem(inputs[rows], self.scaler_.spreads, own_codes, own_people))
        self.ensembles_ = fit_ensembles(problems, recipe)

    @property
    def networks_(self) -> list[Networks]:
        """Every stack of networks."""
        return [member.networks for own in self.ensembles_ for member in own.members]

    def _log_likelihoods(self, images: np.ndarray) -> np.ndarray:
        inputs = self.scaler_(self._basis_scores(images))
        return couple_pairs([ensemble(inputs) for ensemble in self.ensembles_], len(self.classes_))

    def _basis_scores(self, images: np.ndarray) -> np.ndarray:
        if self.fpca_ is None:
            return fourier_scores(images, self._n_scores)
        return self.fpca_.transform(images)


def _smoothing(images: np.ndarray) -> float:
    """Return the default smoothing: none for images, nor for features that have no order."""
    if images.ndim > 2:
        return 0
    centred = images - images.mean(axis=0)
    neighbours = np.vdot(centred[:, 1:], centred[:, :-1])
    is_curve = neighbours > _LEAST_NEIGHBOUR_CORRELATION * np.vdot(centred, centred)
    return min(_MOST_SMOOTHING, images.shape[1] / 100) if is_curve else 0

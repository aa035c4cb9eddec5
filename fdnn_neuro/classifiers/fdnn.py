"""The functional deep neural network classifier."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from ..decomposition import TensorFPCA, fourier_scores
from ..network import Networks
from .base import LikelihoodClassifier, Priors, check_priors
from .basis import fit_basis, reduce_images, score_images
from .ensemble import Ensemble, Problem, fit_pairs, log_likelihoods
from .focus import Places, local_means
from .recipe import make_recipe
from .scaling import ScoreScaler

N_COMPONENTS = (5, 20, 80)


class FDNNClassifier(LikelihoodClassifier):
    """Classify curves, images or volumes by ReLU networks on their FPCA scores.

    FPCA in a tensor product of splines is fitted without labels, and again with a focus on where
    the classes differ. Networks with bounded weights minimise the hinge loss on either's scores.
    Each trains on equal numbers from two classes, so their sizes do not tilt it. Their held-out
    outputs calibrate the result, so that ``decision_function`` gives log odds. More than two
    classes are compared in pairs.

    ``n_components``, ``depth``, ``width`` and ``bound`` each take one value or several. Every
    combination is a candidate.

    Parameters
    ----------
    n_components : int or sequence of int, default=(5, 20, 80)
        Scores that a network reads, J, cut down to those that the data have.
    selection : {"average", "holdout"}, default="average"
        "average" trains the candidates on whitened, half whitened or raw scores in five inner
        folds, and weighs them by their held-out loss. "holdout" is the paper's method: it has no
        focus, and the candidate with the least error on a fifth of the people is trained on all.
    focus : bool, default=True
        Add candidates whose basis the training labels focus. They find small deficits.
    depth : int or sequence of int, optional
        Hidden layers, L. By default 2 for all but the largest J, beside nearly linear networks
        of one layer for the largest; for "holdout" (1, 2, 3).
    width : int or sequence of int, optional
        Units in each layer, p. By default 16; for "holdout" (16, 32).
    bound : float or sequence of float, optional
        Largest absolute weight or shift, B. By default 1; for "holdout" (0.5, 2).
    weight_decay : float, default=0.02
        For a network that sees 64 people. It falls as the root of their number.
    n_steps : int, optional
        Full-batch Adam steps. By default 20 to 32, rising with the training set.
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
        The basis without labels; None for "fourier".
    scaler_, ensembles_
        The scaling of its scores, and the weighted networks for each pair of classes.
    networks_ : list of Networks
        Stacks of networks, each with its ``architecture`` (L, J, p, B) and ``parameters``.

    References
    ----------
    Wang, Cao & Shang, "Deep Neural Network Classifier for Multi-dimensional Functional Data".

    Examples
    --------
    >>> from fdnn_neuro.datasets import make_dgp
    >>> train, test = make_dgp(1, 60, random_state=0), make_dgp(1, 200, random_state=1)
    >>> bool(FDNNClassifier().fit(*train).score(*test) > 0.75)
    True
    """

    def __init__(
        self,
        n_components: int | Sequence[int] = N_COMPONENTS,
        *,
        selection: str = "average",
        focus: bool = True,
        depth: int | Sequence[int] | None = None,
        width: int | Sequence[int] | None = None,
        bound: float | Sequence[float] | None = None,
        weight_decay: float = 0.02,
        n_steps: int | None = None,
        basis: str = "fpca",
        smoothing: str | float = "auto",
        priors: Priors = None,
        device: str = "cpu",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_components = n_components
        self.selection = selection
        self.focus = focus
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
        if recipe.basis == "fourier":
            scores, local = fourier_scores(images, self._n_scores), None
        else:
            cores, mean = (
                reduce_images(images, np.any(images, 0), recipe),
                images.mean(axis=0, dtype=float),
            )
            self.fpca_, scores = fit_basis(cores, np.arange(len(images)), mean, recipe)
            local = Places(local_means(cores.values, cores.factors))
        self.scaler_ = ScoreScaler.fit(scores)
        problem = Problem(self.scaler_(scores), self.scaler_.spreads, codes, people, local)
        (self.ensembles_,) = fit_pairs([problem], recipe)

    @property
    def networks_(self) -> list[Networks]:
        """Every stack of networks."""
        return [member.networks for own in self.ensembles_ for member in own.members]

    def _log_likelihoods(self, images: np.ndarray) -> np.ndarray:
        scores, local = score_images(self.fpca_, images, self._n_scores)
        return log_likelihoods(self.ensembles_, self.scaler_(scores), local)


def configure(classifier: FDNNClassifier | None, **shortcuts: Any) -> FDNNClassifier:
    """Return a copy of a classifier, or a default one, with each shortcut that is not a default."""
    usual = FDNNClassifier()
    if not isinstance(classifier := usual if classifier is None else classifier, FDNNClassifier):
        raise TypeError(
            f"classifier must be an FDNNClassifier, not {classifier!r}. A study takes others as "
            "models."
        )
    changed = {k: v for k, v in shortcuts.items() if not np.array_equal(v, getattr(usual, k))}
    return clone(classifier).set_params(**changed)


def as_fitted(
    classifier: FDNNClassifier,
    classes: np.ndarray,
    fpca: TensorFPCA,
    scaler: ScoreScaler,
    ensembles: list[Ensemble],
) -> FDNNClassifier:
    """Give a classifier parts that were fitted elsewhere, and return it."""
    classifier.classes_, classifier.priors_ = classes, check_priors(classifier.priors, classes)
    classifier.fpca_, classifier.scaler_, classifier.ensembles_ = fpca, scaler, ensembles
    classifier.grid_shape_, classifier.n_features_in_ = fpca.mean_.shape, len(fpca.mean_)
    classifier._n_scores = fpca.n_components_
    return classifier

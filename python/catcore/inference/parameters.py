"""Fits what a model leaves open on one tree: exchangeabilities, rates and weights.

They move together, with the gamma shape and a factor on all lengths. Rounds of such steps
alternate with fits of the lengths, until a round gains nothing.
"""

import math
from dataclasses import replace

import numpy as np

from catcore import _core
from catcore.data.alignment import Alignment
from catcore.data.alphabet import STATES, UNKNOWN
from catcore.data.model import SHAPE_RANGE, Model
from catcore.data.profiles import Profiles
from catcore.data.tree import Tree
from catcore.inference.newton import Limits, Score, Vector, climb
from catcore.io.models import parse_model
from catcore.likelihood.engine import mixing_of, native_likelihood, with_frequencies_of
from catcore.storage import Checkpoint, Session

TOLERANCE = 0.01

_CHECKPOINT = "parameters"
_MOST_ROUNDS = 100
_TRIANGLE = np.tril_indices(STATES, -1)


def simplified(model: Model) -> Model:
    """A quick model with only a gamma shape to fit, whose tree is a start for `model`."""
    start = parse_model("LG") if model.exchangeabilities is None else model
    return replace(
        model,
        exchangeabilities=start.exchangeabilities,
        components=None,
        free_weights=False,
        empirical_frequencies=model.empirical_frequencies or model.components is not None,
        rate_categories=min(model.rate_categories, 4),
        free_rates=False,
        categories=None,
        invariant=0.0,
    )


def first_guess(alignment: Alignment, model: Model, shape: float) -> Model:
    """`model` with a value for everything. `shape` is that of the `simplified` fit."""
    guess = replace(with_frequencies_of(alignment, model), free_weights=False)
    if model.exchangeabilities is None:
        guess = replace(guess, exchangeabilities=simplified(model).exchangeabilities)
    if model.has_gamma:
        guess = replace(guess, shape=model.shape or shape)
    if model.free_rates and model.categories is None:
        # Rates that start equal would stay equal, and one near zero would not leave it.
        rates = _core.gamma_rates(min(max(shape, 0.4), 5), model.rate_categories).tolist()
        guess = replace(guess, categories=tuple((1 / len(rates), rate) for rate in rates))
    if model.invariant is None:
        codes = alignment.codes
        is_constant = ((codes == codes.min(axis=0)) | (codes == UNKNOWN)).all(axis=0)
        guess = replace(guess, invariant=max(float(is_constant.mean()) / 2, 0.01))
    return guess


def fit_parameters(
    alignment: Alignment,
    model: Model,
    profiles: Profiles | None,
    start: tuple[Model, Tree],
    session: Session,
) -> tuple[Model, Tree]:
    """Moves the values of a fixed model that `model` leaves open, and the tree's lengths.

    The tree has the alignment's order of taxa, and is numbered as by `Tree.unrooted`.
    """
    surface = _Surface(alignment, model, profiles, start, session)
    point, state = surface.start[surface.is_free], {"rounds": 0, "damping": 1e-3, "done": False}
    if saved := session.load(_CHECKPOINT):
        point, surface.lengths = saved.arrays["point"], saved.arrays["lengths"]
        state = dict(saved.values)
    while not state["done"]:
        # While the lengths are still far off, a close fit of the rest would be wasted.
        steps, tolerance = (10, TOLERANCE / 4) if state["rounds"] else (5, 1.0)
        top = climb(surface.score, point, surface.limits, state["damping"], steps, tolerance)
        point = top.point
        surface.fit_lengths(point)
        rounds = state["rounds"] + 1
        is_done = (rounds > 1 and top.promised < TOLERANCE) or rounds == _MOST_ROUNDS
        state = {"rounds": rounds, "damping": min(top.damping, 1.0), "done": is_done}
        session.save(_CHECKPOINT, Checkpoint({"point": point, "lengths": surface.lengths}, state))
        session.report(f"fitting the model, round {rounds}, lnL {top.log_likelihood:,.2f}")
        if session.must_stop():
            session.stop()
    fixed, factor = surface.model_at(point)
    if fixed.categories:
        fixed = replace(fixed, categories=tuple(sorted(fixed.categories, key=lambda pair: pair[1])))
    return fixed, replace(start[1], lengths=surface.lengths * factor)


class _Surface:
    """The log-likelihood as a function of a *point*: the free ones among the core's parameters."""

    def __init__(
        self,
        alignment: Alignment,
        model: Model,
        profiles: Profiles | None,
        start: tuple[Model, Tree],
        session: Session,
    ) -> None:
        self.alignment, self.model, self.profiles = alignment, model, profiles
        self.first, self.session = start[0], session
        self.parents, self.lengths = start[1].parents, start[1].lengths
        self.is_gtr = model.exchangeabilities is None
        self._native: _core.Likelihood | None = None
        first, count = self.first, model.rate_categories
        assert first.exchangeabilities is not None and first.invariant is not None
        weights, rates = np.array(first.categories or np.ones((count, 2))).T
        has_free_rates = model.free_rates and model.categories is None
        odds = first.invariant / (1 - first.invariant)
        pairs = first.exchangeabilities[_TRIANGLE] if self.is_gtr else np.empty(0)
        mixture = first.components if model.free_weights else None
        shares = mixture.weights if mixture else np.empty(0)
        # Each group's values, whether they are free, their bounds, their usual size and fall.
        groups = [
            ([1 / (1 - first.invariant)], not has_free_rates, 1e-9, 1e9, 0, 0.5),
            ([first.shape or 1], model.has_gamma and not model.shape, *SHAPE_RANGE, 0, 0.5),
            ([odds], model.invariant is None, 1e-6, 1e4, 0.05, 0.9),
            (weights, has_free_rates, 1e-6, 1e3, 0.2 / count, 0.8),
            (rates, has_free_rates, 1e-5, 1e3, 0.01, 0.6),
            (pairs, True, 1e-4, 100, 0.2, 0.9),
            (shares, True, 1e-8, 1e3, 0.5 / max(len(shares), 1), 0.95),
        ]
        sizes = [len(group[0]) for group in groups]
        columns = np.repeat(np.array([group[1:] for group in groups], dtype=float), sizes, axis=0)
        self.edges, self.is_free = np.cumsum(sizes)[:-1], columns[:, 0] > 0
        self.limits = Limits(*columns[self.is_free, 1:].T)
        self.start = np.concatenate([np.asarray(group[0], dtype=float) for group in groups])
        self.start[self.is_free] = self.start[self.is_free].clip(*self.limits[:2])

    def model_at(self, point: Vector) -> tuple[Model, float]:
        """The fixed model, and the factor on `lengths` that keeps its mean rate at 1."""
        values = self.start.copy()
        values[self.is_free] = point
        (scale,), (shape,), (odds,), weights, rates, pairs, shares = np.split(values, self.edges)
        fixed, factor = self.first, float(scale / (1 + odds))
        if self.model.invariant is None:
            fixed = replace(fixed, invariant=float(odds / (1 + odds)))
        if fixed.has_gamma:
            fixed = replace(fixed, shape=float(np.clip(shape, *SHAPE_RANGE)))
        if fixed.free_rates and self.model.categories is None:
            weights = weights / weights.sum()
            mean = float((weights * rates).sum())
            categories = tuple(zip(weights.tolist(), (rates / mean).tolist(), strict=True))
            fixed, factor = replace(fixed, categories=categories), factor * mean
        if len(pairs):
            lower = np.zeros((STATES, STATES))
            lower[_TRIANGLE] = pairs
            fixed = replace(fixed, exchangeabilities=lower + lower.T)
        if len(shares) and fixed.components:
            name = fixed.components.name.removesuffix("{fitted}") + "{fitted}"
            fixed = replace(fixed, components=replace(fixed.components, name=name, weights=shares))
        return fixed, factor

    def score(self, point: Vector) -> Score:
        fixed, factor = self.model_at(point)
        log_likelihood, slopes, products = self._likelihood(fixed).slopes(
            (self.parents, self.lengths * factor),
            fixed.shape or 1.0,
            self.is_gtr,
            self.model.free_weights,
            self.session.obey_signals,
        )
        paired = math.isqrt(len(products))
        lower = products.reshape(paired, paired)
        rows = np.flatnonzero(self.is_free)
        own = rows[rows < paired]
        square = (lower + np.tril(lower, -1).T)[np.ix_(own, own)]
        # The weights of a very large mixture take the step of the EM algorithm.
        weights = fixed.components.weights if fixed.components else np.empty(0)
        diagonal = self.alignment.sites * weights[: len(rows) - len(own)]
        return Score(log_likelihood, slopes[rows], square, diagonal)

    def fit_lengths(self, point: Vector) -> None:
        fixed, factor = self.model_at(point)
        tree = (self.parents, self.lengths * factor)
        fit = _core.Inference(self._likelihood(fixed), fixed.shape, tree, None, None, 0, 0, True)
        fit.advance(self.session.obey_signals, math.inf)
        found = fit.outcome()
        fitted = Tree(self.alignment.names, found["parents"], found["lengths"]).unrooted()
        self.lengths = fitted.lengths / factor

    def _likelihood(self, fixed: Model) -> _core.Likelihood:
        if self._native is None or self.is_gtr:
            self._native = None  # Frees its eigensystems before the next are made.
            threads = self.session.threads
            self._native = native_likelihood(self.alignment, fixed, self.profiles, threads)
        return self._native.remixed(mixing_of(fixed))

"""Full states of the chains, thinned, for later analyses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from catcore.data.alphabet import STATES
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.io.text import FilePath, expanded
from catcore.storage.checkpoint import Checkpoint, read_checkpoint, write_checkpoint

DRAWS_FILE = "draws.npz"

_Item = TypeVar("_Item")


@dataclass(frozen=True, eq=False)
class Draw:
    """One state of one chain. Amino acids are in PAML order, and matrices are not normalised."""

    #: Counted from 1, as in the names of the traces.
    chain: int
    #: The row of the trace that describes this state.
    sweep: int
    #: Of the guide's branches, in the model's own unit, and the rate of their prior.
    lengths: NDArray[np.float64]
    length_rate: float
    alpha: float
    exchangeabilities: NDArray[np.float64]
    #: The Dirichlet process's κ, and the δ of its base measure.
    concentration: float
    base: NDArray[np.float64]
    #: The occupied components. Their weights sum to less than one: empty ones have the rest.
    profiles: NDArray[np.float32]
    weights: NDArray[np.float64]
    #: Each site's row of `profiles`.
    allocation: NDArray[np.unsignedinteger[Any]]

    @classmethod
    def from_state(cls, chain: int, state: Mapping[str, Any]) -> "Draw":
        exchangeabilities = state["exchangeabilities"].copy()
        np.fill_diagonal(exchangeabilities, 0)
        return cls(
            chain=chain,
            sweep=state["sweeps"],
            lengths=state["lengths"],
            length_rate=state["length_rate"],
            alpha=state["shape"],
            exchangeabilities=exchangeabilities,
            concentration=state["concentration"],
            base=state["base"],
            profiles=np.exp(state["log_profiles"]).astype(np.float32),
            weights=state["weights"],
            allocation=state["allocation"].astype(np.min_scalar_type(len(state["weights"]))),
        )

    def site_profiles(self) -> NDArray[np.float32]:
        """A row for each site."""
        return self.profiles.take(self.allocation, axis=0)

    def parameters(
        self,
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], float, NDArray[np.float64]]:
        """All that a site's likelihood depends on, as the core takes it."""
        return self.exchangeabilities, self.lengths, self.alpha, self.profiles.astype(np.float64)

    def on_tree(self, old: Tree, new: Tree) -> "Draw":
        """The draw moved to another topology, with the same tips in the same order.

        A branch that `old` lacks takes its length in `new`, brought to the draw's unit.
        """
        sources, targets = old.shared_branches(new)
        given = np.nan_to_num(new.lengths)
        lengths = given * self.lengths[sources].sum() / (given[targets].sum() or 1)
        lengths = lengths.clip(min=self.lengths.mean() / 20)
        lengths[targets] = self.lengths[sources]
        return replace(self, lengths=lengths)

    def as_start(self, is_poisson: bool, keep_empty: bool = False) -> dict[str, Any]:
        """The state from which a new chain can start. Only fixed profiles may stay empty."""
        kept = np.arange(len(self.weights)) if keep_empty else np.unique(self.allocation)
        allocation = np.searchsorted(kept, self.allocation)
        return {
            "sweeps": 0,
            "lengths": self.lengths,
            "length_rate": self.length_rate,
            "shape": self.alpha,
            "exchangeabilities": self.exchangeabilities + is_poisson * np.eye(STATES),
            "concentration": self.concentration,
            "base": self.base,
            "log_profiles": np.log(self.profiles[kept].astype(np.float64).clip(min=1e-40)),
            "weights": self.weights[kept],
            "allocation": allocation.astype(np.uint32),
        }


def evenly_spread(items: Sequence[_Item], most: int) -> list[_Item]:
    """Up to `most`, from the first to the last."""
    picks = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[pick] for pick in picks]


#: These have an entry for each component, so draws are joined end to end rather than stacked.
_RAGGED = ("profiles", "weights")


def pack_draws(draws: Sequence[Draw]) -> dict[str, NDArray[Any]]:
    arrays = {"components": np.array([len(draw.weights) for draw in draws], dtype=np.int64)}
    for field in fields(Draw) if draws else ():
        values = [getattr(draw, field.name) for draw in draws]
        arrays[field.name] = np.concatenate(values) if field.name in _RAGGED else np.array(values)
    return arrays


def unpack_draws(arrays: Mapping[str, NDArray[Any]]) -> list[Draw]:
    def column(name: str) -> list[Any]:
        if name in _RAGGED:
            return np.split(arrays[name], np.cumsum(arrays["components"])[:-1])
        return arrays[name].tolist() if arrays[name].ndim == 1 else list(arrays[name])

    names = [field.name for field in fields(Draw)] if len(arrays["components"]) else []
    return [Draw(*values) for values in zip(*map(column, names), strict=True)]


def write_draws(folder: Path, guide: Tree, draws: Sequence[Draw]) -> None:
    arrays = {"parents": guide.parents, **pack_draws(draws)}
    write_checkpoint(folder / DRAWS_FILE, Checkpoint(arrays, {"names": guide.names}), "")


def read_draws(folder: FilePath) -> tuple[Tree, list[Draw]]:
    """The draws of a finished run, and the topology whose branches their lengths follow."""
    path = expanded(folder) / DRAWS_FILE
    stored = read_checkpoint(path, "")
    if stored is None:
        raise InputError(f"{path} is missing or damaged: run the sampler's command again")
    parents = stored.arrays["parents"]
    guide = Tree(stored.values["names"], parents, np.full(len(parents), np.nan))
    return guide, unpack_draws(stored.arrays)

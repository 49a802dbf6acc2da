"""A simulated alignment, and the truth behind it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from catcore.data.alignment import Alignment
from catcore.data.mixture import Mixture
from catcore.data.model import Model
from catcore.data.profiles import Profiles
from catcore.data.tables import Table, frame, stacked
from catcore.data.tree import Tree
from catcore.simulation.design import Design

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """The design and the seed define it. Arrays are made on first use, and equal the files."""

    design: Design
    seed: int
    threads: int = 1
    #: Which of `count` replicates this is, from 1.
    replicate: int = field(default=1, kw_only=True)
    count: int = field(default=1, kw_only=True)

    @property
    def tree(self) -> Tree:
        return self.design.process.tree

    @property
    def model(self) -> Model:
        return self.design.model

    @property
    def replicates(self) -> list["Simulation"]:
        numbers = range(1, self.count + 1)
        return [self if n == self.replicate else replace(self, replicate=n) for n in numbers]

    @property
    def alignment(self) -> Alignment:
        return self._evolved[0]

    @cached_property
    def profiles(self) -> Profiles:
        """Each site's true profile. Where profiles shift, it is the one at the root."""
        return self._profiles(0)

    @cached_property
    def shifted_profiles(self) -> list[Profiles]:
        """Each site's profile below each of the shift branches."""
        return [self._profiles(shift + 1) for shift in range(len(self.design.process.shift_nodes))]

    @property
    def keff(self) -> NDArray[np.float64]:
        return self._evolved[1]["keff"]

    @property
    def rates(self) -> NDArray[np.float64]:
        return self._evolved[1]["rate"]

    @property
    def shifted(self) -> NDArray[np.bool_]:
        return self._evolved[1].get("shifted", np.zeros(self.design.sites)).astype(np.bool_)

    @property
    def sites(self) -> "pl.DataFrame":
        return frame({"site": np.arange(1, self.design.sites + 1), **self._evolved[1]})

    def summary(self) -> dict[str, Any]:
        source, nodes = self.design.profiles, self.design.process.shift_nodes
        clades = self.tree.clades() if nodes else []
        return {
            "model": self.model.name,
            "taxa": self.tree.tips,
            "sites": self.design.sites,
            "replicates": self.count,
            "components": source.components if isinstance(source, Mixture) else None,
            "shifts": [
                [name for tip, name in enumerate(self.tree.names) if clades[node] >> tip & 1]
                for node in nodes
            ],
        }

    def __repr__(self) -> str:
        return f"Simulation({self.model.name}, {self.tree.tips} taxa, {self.design.sites} sites)"

    @cached_property
    def _evolved(self) -> tuple[Alignment, Table]:
        codes, truths = np.empty((self.tree.tips, self.design.sites), dtype=np.uint8), []
        for piece, own, counts in self.design.evolved(self.seed, self.replicate, self.threads):
            codes[:, piece.first : piece.first + len(counts)] = own
            truths.append(self.design.truth(piece, counts))
        return Alignment(self.tree.names, codes), stacked(truths)

    def _profiles(self, regime: int) -> Profiles:
        pieces = self.design.pieces(self.seed, self.replicate)
        return Profiles(np.concatenate([piece.site_profiles(regime) for piece in pieces]), "paml")

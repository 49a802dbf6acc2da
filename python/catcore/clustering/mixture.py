"""`cluster_profiles`: the method of the UDM models (Schrempf, Lartillot and Szöllősi 2020)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from catcore.arguments import ProfilesLike, as_profiles
from catcore.clustering.kmeans import kmeans, means
from catcore.clustering.transforms import TRANSFORMS, coordinates, profiles_at
from catcore.data.counts import require_count
from catcore.data.mixture import Mixture
from catcore.data.profiles import keff
from catcore.data.tables import Table, frame, table
from catcore.errors import InputError
from catcore.io.mixtures import format_iqtree_mixture, format_phylobayes_mixture
from catcore.io.text import FilePath
from catcore.io.writers import format_table
from catcore.storage import (
    Checkpoint,
    ProgressCallback,
    Session,
    open_session,
    repeated,
    require_memory,
    resolve_threads,
    run_jobs,
)

if TYPE_CHECKING:
    import polars as pl

MAX_COMPONENTS = 16_384
MAX_STARTS = 1000
OUTPUTS = ("mixture.nex", "mixture.txt", "sites.tsv")


@dataclass(frozen=True, eq=False, repr=False)
class MixtureResult:
    #: Its components are in order of weight, which is their share of the sites.
    mixture: Mixture
    #: The share of the variance, in the clustered coordinates, that lies between components.
    explained: float
    _sites: Table

    @property
    def sites(self) -> "pl.DataFrame":
        """Each site's component, counted from 1, after the number of its input."""
        return frame(self._sites)

    def summary(self) -> dict[str, Any]:
        return {
            "name": self.mixture.name,
            "components": self.mixture.components,
            "sites": len(self._sites["site"]),
            "explained": self.explained,
            "mean_keff": (self.mixture.weights * keff(self.mixture.profiles)).sum(),
        }

    def __repr__(self) -> str:
        return f"MixtureResult({self.mixture.name}, {self.mixture.components} components)"


def cluster_profiles(
    profiles: ProfilesLike | Sequence[ProfilesLike],
    components: int = 64,
    *,
    transform: str = "lclr",
    name: str | None = None,
    starts: int = 4,
    out: FilePath | None = None,
    threads: int | None = None,
    seed: int | None = None,
    walltime: float | None = None,
    progress: ProgressCallback | None = None,
) -> MixtureResult:
    """Makes a mixture by k-means on the site profiles of one or more runs or files.

    `transform` gives the coordinates: "none", "clr" or "lclr". The best of `starts` clusterings is
    kept. With `out`, it is written for IQ-TREE, which knows it by its `name`, and for PhyloBayes.
    """
    if (transform := transform.lower()) not in TRANSFORMS:
        raise InputError(f"the transform is none, clr or lclr, not {transform!r}")
    limits = {"components": (components, MAX_COMPONENTS), "starts": (starts, MAX_STARTS)}
    for noun, (count, most) in limits.items():
        require_count(count, 1, most, noun)
    name = f"EDM{components:04}{transform.upper()}" if name is None else name
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise InputError(f"IQ-TREE needs a name of letters, digits and _, not {name!r}")
    given: Sequence[Any] = profiles if isinstance(profiles, list | tuple) else [profiles]
    if not (parts := list(map(as_profiles, given))):
        raise InputError("give some profiles to cluster")
    values = np.concatenate([part.values for part in parts])
    distinct = len(np.unique(np.einsum("ij,j->i", values, np.sqrt(np.arange(2, 22) + 0.1))))
    if distinct < components:
        raise InputError(f"{distinct:,} distinct profiles cannot make {components:,} components")
    memory = 700 * len(values)
    with repeated(starts, resolve_threads(threads)):
        require_memory(memory, "the clustering", seconds=2e-8 * len(values) * (components + 200))
    with open_session(
        "mixture",
        inputs={f"profiles {index}": part for index, part in enumerate(parts, 1)},
        settings={"components": int(components), "transform": transform},
        adjustable={"name": name, "starts": int(starts)},
        outputs=OUTPUTS,
        out=out,
        threads=threads,
        seed=seed,
        walltime=walltime,
        progress=progress,
    ) as session:
        points = coordinates(values, transform)
        jobs = {f"start {n + 1}": partial(_cluster, points, components) for n in range(starts)}
        found = run_jobs(session, jobs, "starts", memory=memory).values()
        best = min(found, key=lambda clustering: clustering.values["squares"])
        sizes = np.bincount(best.arrays["labels"])
        order = np.argsort(-sizes, kind="stable")
        labels = np.argsort(order)[best.arrays["labels"]]
        total = float(points.var(axis=0).sum()) * len(points)
        result = MixtureResult(
            Mixture(
                name, profiles_at(means(points.T, labels), transform), sizes[order] / len(labels)
            ),
            1 - best.values["squares"] / total if distinct > 1 else 1.0,
            table(
                input=np.repeat(np.arange(len(parts)) + 1, [part.sites for part in parts]),
                site=np.concatenate([np.arange(part.sites) + 1 for part in parts]),
                component=labels + 1,
            ),
        )
        session.write("mixture.nex", format_iqtree_mixture(result.mixture))
        session.write("mixture.txt", format_phylobayes_mixture(result.mixture))
        session.write("sites.tsv", format_table(result._sites))
        session.finish(result.summary())
    return result


def _cluster(points: NDArray[np.float64], count: int, session: Session) -> Checkpoint:
    labels = kmeans(points, count, np.random.default_rng(session.seed), session.obey_signals)
    squares = float(((points - means(points.T, labels)[labels]) ** 2).sum())
    return Checkpoint({"labels": labels.astype(np.uint16)}, {"squares": squares})

"""The steps of the protocol, each computed when it is first asked for."""

import copy
import math
import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from catcore import costs
from catcore.arguments import (
    AlignmentLike,
    MixtureLike,
    ModelLike,
    TreeLike,
    as_alignment,
    as_mixture,
    as_model,
    as_tree,
)
from catcore.data.alignment import Alignment
from catcore.data.alphabet import STATES
from catcore.data.clades import Clades
from catcore.data.mixture import Mixture
from catcore.data.provenance import digest, located
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.inference import check_search
from catcore.io.models import parse_model
from catcore.sampling import Draw
from catcore.sampling.draws import unpack_draws
from catcore.shifts import jobs
from catcore.shifts.comparison import Comparison
from catcore.shifts.inputs import CladesLike, as_clades, broken_clades, usable_clades, whole_tree
from catcore.shifts.measures import Affiliations, Measures
from catcore.shifts.profiles import ProfileSet, common_profiles
from catcore.shifts.settings import DEFAULT_NULL_MODEL, MAX_PROFILES, Settings
from catcore.storage import Checkpoint, Session, repeated, require_memory, resolve_threads, run_jobs
from catcore.storage.jobs import Job

DEFAULT_MODEL = "WAG+G4"
MIN_SITES = 10
#: With fewer tested sites, each clade gets the common profiles as the other clades give them.
#: Otherwise the fit to its own noise would add about 180 / sites to the mean of -ln PIP.
HELD_OUT_SITES = 5000
RESERVE_PROFILES = "C20"
RESERVE_NOTE = (
    "The clades have fewer than two distinct stable profiles between them, so "
    f"{RESERVE_PROFILES} stands in for the common profiles."
)

#: The usual sweeps of a clade's chains under fixed profiles, and those of a null replicate's.
_USUAL_FIXED_SWEEPS, _USUAL_NULL_SWEEPS = 1200, 100


class _Fit(NamedTuple):
    affiliations: Affiliations
    clades: dict[str, jobs.Fitted]


class Steps:
    """Roure and Philippe's protocol on one alignment. A step computes only what it rests on.

    `tree` replaces the searches under `model`, and `profiles` the CAT runs on each clade.
    `null_model` has the exchangeabilities of the CAT run on all taxa.
    """

    def __init__(
        self,
        alignment: AlignmentLike,
        clades: CladesLike,
        *,
        tree: TreeLike | None = None,
        model: ModelLike | None = None,
        profiles: ProfileSet | MixtureLike | None = None,
        null_model: ModelLike = DEFAULT_NULL_MODEL,
        settings: Settings | None = None,
        threads: int | None = None,
        seed: int | None = None,
    ) -> None:
        given_tree = as_tree(tree)
        if given_tree is not None and model is not None:
            raise InputError("a given tree leaves no topology to infer, so leave out the model")
        self.alignment = as_alignment(alignment, given_tree)
        self.given_clades = as_clades(clades, self.alignment)
        self.clades, self.notes = usable_clades(self.given_clades, self.alignment)
        self.given_tree = given_tree and whole_tree(given_tree, self.alignment, self.clades)
        self.model = as_model(model or DEFAULT_MODEL).for_likelihood(False)
        self.null_model = as_model(null_model).for_sampling()
        self.given_profiles = None if profiles is None else as_common_profiles(profiles)
        self.settings = settings or Settings()
        self.session = Session(
            resolve_threads(threads), secrets.randbits(31) if seed is None else seed
        )
        #: The verdict on each run of chains so far.
        self.verdicts: list[dict[str, Any]] = []
        #: How these steps differ from those that they were made from.
        self.variant = ""
        if self.given_tree is not None:
            self.notes += broken_clades(self.given_tree, self.clades, "given")
        self._require_sites()

    @cached_property
    def columns(self) -> jobs.Columns:
        """The tested sites."""
        return jobs.Columns.of(self.alignment, self.clades)

    @cached_property
    def trees(self) -> dict[str, Tree]:
        """Step 1: each clade's topology."""
        if (given := self.given_tree) is not None:
            return {name: given.restricted_to(taxa) for name, taxa in self.clades.taxa.items()}
        work = {
            name: partial(jobs.search, self.columns.clade(name), self.model, 0)
            for name in self.clades.names
        }
        done = self.run("topologies", work, "clades")
        return {name: jobs.found_tree(taxa, done[name]) for name, taxa in self.clades.taxa.items()}

    @cached_property
    def stable(self) -> dict[str, ProfileSet]:
        """Step 2: the stable profiles of CAT on each clade."""
        options = (self.settings.stability, self.settings.mixture_sampler)
        work = {
            name: partial(jobs.find_stable, self._sampled_clade(name), tree, *options)
            for name, tree in self.trees.items()
        }
        done = self.run("mixtures", work, "clades", memory=self._chains_memory(self._sampled_clade))
        return {
            name: ProfileSet(each.arrays["values"], each.arrays["sizes"])
            for name, each in done.items()
        }

    @cached_property
    def common(self) -> ProfileSet:
        """Step 3: the profiles that all clades are given."""
        mixture = self.given_profiles
        if mixture is None:
            limits = (self.settings.clusters, self.settings.stability.distance)
            common = common_profiles(list(self.stable.values()), *limits)
            if len(common) > 1:
                is_short = len(self.columns.sites) < HELD_OUT_SITES
                return common if is_short else replace(common, held_out=())
            self.notes.append(RESERVE_NOTE)
            mixture = as_mixture(RESERVE_PROFILES)
        return ProfileSet(mixture.profiles, mixture.weights)

    @property
    def affiliations(self) -> Affiliations:
        """Step 4: each site's posterior over the common profiles, in each clade."""
        return self._fit.affiliations

    @cached_property
    def measures(self) -> Measures:
        return self.affiliations.measures()

    @cached_property
    def whole_tree(self) -> Tree:
        """The topology of all taxa, on which the null is simulated."""
        if self.given_tree is not None:
            return self.given_tree
        work = {"all taxa": partial(jobs.search, self.alignment, self.model, 0)}
        tree = jobs.found_tree(self.alignment.names, self.run("tree", work, "trees")["all taxa"])
        self.notes += broken_clades(tree, self.clades, "inferred")
        return tree

    @cached_property
    def null_alignments(self) -> list[Alignment]:
        """Simulated from posterior draws of CAT on all taxa, so that no profile changes in them."""
        alignment, tree, draws = self._whole_alignment(), self.whole_tree, self._null_draws
        work = {
            f"replicate {at}": partial(jobs.simulate_null, alignment, tree, draw)
            for at, draw in enumerate(draws, 1)
        }
        done = self.run("simulation", work, "replicates", digest(*(d.lengths for d in draws)))
        return [Alignment(alignment.names, each.arrays["codes"]) for each in done.values()]

    @cached_property
    def comparison(self) -> Comparison:
        """The data beside the null replicates, each of which goes through step 4."""
        fits, clades = self._fit.clades, self.clades
        work = {
            f"replicate {at}": partial(jobs.measure_null, replicate, clades, self.common, fits)
            for at, replicate in enumerate(self.null_alignments, 1)
        }
        draws = (*(fit.draw for fit in fits.values()), *self._null_draws)
        basis = digest(self.common.values, *(draw.lengths for draw in draws))
        done = self.run("null", work, "replicates", basis, self._affiliation_memory())
        nulls = [Measures(**each.arrays) for each in done.values()]
        return Comparison(clades.names, self.common, self.measures, nulls, self.settings.threshold)

    def with_profiles(self, profiles: ProfileSet | MixtureLike) -> "Steps":
        """The same trees and null alignments, with another set of common profiles."""
        mixture = as_common_profiles(profiles)
        varied = self._varied(f"profiles {mixture.name}", mixture.digest())
        varied.common = ProfileSet(mixture.profiles, mixture.weights)
        return varied

    def with_taxa(self, most: int) -> "Steps":
        """The same common profiles and null alignments, with some taxa of each clade at random."""
        varied = self._varied(f"{most} taxa", most)
        varied.clades = self._thinned(most)
        varied.columns = jobs.Columns.of(self.alignment, varied.clades)
        taxa = varied.clades.taxa
        varied.trees = {name: tree.restricted_to(taxa[name]) for name, tree in self.trees.items()}
        varied._require_sites()
        return varied

    def run(
        self, stage: str, work: Mapping[str, Job], noun: str, basis: str = "", memory: float = 0
    ) -> dict[str, Checkpoint]:
        """Runs one step's jobs, and notes the verdicts of their chains."""
        # A job's seed follows from the session's and its key, which other steps use too.
        seed = int(self.random(stage).integers(2**31))
        session = replace(self.session.stage(stage, basis), seed=seed)
        done = run_jobs(session, work, noun, memory=memory)
        step = f"{stage}, {self.variant}" if self.variant else stage
        for name, each in done.items():
            if "verdict" in each.values:
                capped = each.values["provisional"]
                row = {"step": step, "job": name, **each.values["verdict"], "capped": capped}
                self.verdicts.append(row)
        return done

    def random(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(int(digest(self.session.seed, purpose), 16))

    def check(self, variants: int = 0) -> None:
        """Declares the cost of each step, and refuses one that cannot be done."""
        sampler, threads = self.settings.sampler, self.session.threads
        names, whole = self.clades.names, self._whole_alignment()
        largest = max(names, key=lambda name: len(self.clades.taxa[name]))
        taxa, sites = len(self.clades.rows(self.alignment)), len(self.columns.sites)
        search = partial(check_search, with_profiles=False, bootstrap=0, threads=threads)
        with repeated(taxa / len(self.clades.taxa[largest]), at_once=threads):
            if self.given_tree is None:
                search(self.columns.clade(largest), self.model)
            if self.given_profiles is None:
                sampler.check(self._sampled_clade(largest), parse_model(jobs.CAT), threads)
        if self.given_tree is None:
            search(whole, self.model)
        sampler.check(self._sampled_whole(), self.null_model, threads)
        replicates = self.settings.replicates
        sweeps = min(_USUAL_FIXED_SWEEPS, sampler.chains * sampler.limit)
        sweeps += (replicates + 1) * (_USUAL_NULL_SWEEPS + jobs.SCORED_DRAWS * self._size() // 4)
        seconds = sweeps * costs.sweep_seconds(taxa + 4 * len(names), sites, is_poisson=True)
        chains = sampler.memory(self.columns.clade(largest), threads)
        held = replicates * (whole.codes.size + 40 * len(names) * sites) * (1 + variants)
        memory = held + self._affiliation_memory() + min(threads, len(names)) * chains
        require_memory(memory, "the affiliations", seconds=seconds * (1 + variants))

    def __repr__(self) -> str:
        return f"Steps({self.alignment!r}, {self.clades!r})"

    @cached_property
    def _fit(self) -> _Fit:
        common, sampler = self.common, self.settings.sampler
        fixed = {name: common.for_clade(at) for at, name in enumerate(self.clades.names)}
        work = {
            name: partial(jobs.affiliate, self.columns.clade(name), tree, fixed[name], sampler)
            for name, tree in self.trees.items()
        }
        memory = self._chains_memory(self.columns.clade)
        done = self.run("affiliations", work, "clades", digest(*fixed.values()), memory)
        fits = {}
        for name, each in done.items():
            verdict = each.values["verdict"]
            kept = verdict["sweeps"] - verdict["burnin"]
            time = sampler.chains * kept / verdict["min_ess"]
            # Chains that were cut short give no estimate, and the null's are then as long.
            time = min(time if math.isfinite(time) else kept, kept / jobs.NULL_TIMES)
            draw = unpack_draws(each.arrays)[0]
            fits[name] = jobs.Fitted(self.trees[name], fixed[name], draw, time)
        arrays = {name: each.arrays for name, each in done.items()}
        return _Fit(self.columns.affiliations(common, arrays), fits)

    @cached_property
    def _null_draws(self) -> list[Draw]:
        settings = self.settings
        sampler = settings.mixture_sampler if self.null_model.is_poisson else settings.sampler
        options = (self.null_model, settings.replicates, sampler)
        job = partial(jobs.sample_null, self._sampled_whole(), self.whole_tree, *options)
        return unpack_draws(self.run("null-mixture", {"all taxa": job}, "runs")["all taxa"].arrays)

    def _varied(self, name: str, key: object) -> "Steps":
        shared = {step: getattr(self, step) for step in ("trees", "common", "null_alignments")}
        varied = copy.copy(self)
        vars(varied).update(shared, variant=name, session=self.session.part(digest(key)[:12]))
        for step in ("_fit", "measures", "comparison"):
            vars(varied).pop(step, None)
        return varied

    def _thinned(self, most: int) -> Clades:
        """Taxa with data at the tested sites are preferred."""
        random, kept = self.random("taxa"), {}
        for name, taxa in self.clades.taxa.items():
            is_empty = (self.columns.clade(name).codes >= STATES).all(axis=1)
            chosen = np.argsort(is_empty + random.random(len(taxa)))[:most]
            kept[name] = tuple(taxa[at] for at in sorted(chosen))
        return Clades(kept)

    def _require_sites(self) -> None:
        for name in self.clades.names:
            if (count := len(self.columns.with_data(name))) < MIN_SITES:
                raise InputError(
                    f"clade {name!r} has data at {count} parsimony-informative sites that another "
                    f"clade has too, and the protocol needs at least {MIN_SITES}"
                )

    def _sample(self, sites: NDArray[np.intp], taxa: int) -> NDArray[np.intp]:
        """Every step ranks the columns alike, so that clades share as many as they can."""
        ranks = self.random("sample").permutation(self.alignment.sites)[sites]
        return np.sort(sites[np.argsort(ranks)[: self.settings.sampled_sites(taxa)]])

    def _sampled_clade(self, name: str) -> Alignment:
        sites = self._sample(self.columns.with_data(name), len(self.clades.taxa[name]))
        return self.columns.clade(name, sites)

    def _whole_alignment(self) -> Alignment:
        if self.given_tree is None:
            return self.alignment
        rows = {name: row for row, name in enumerate(self.alignment.names)}
        return self.alignment.subset([rows[name] for name in self.given_tree.names])

    def _sampled_whole(self) -> Alignment:
        """Of all columns: a mixture of the informative ones alone would evolve too fast."""
        whole = self._whole_alignment()
        return whole.subset(None, self._sample(np.arange(whole.sites), whole.taxa))

    def _chains_memory(self, sites_of: Callable[[str], Alignment]) -> float:
        sampler, threads = self.settings.sampler, self.session.threads
        return max(sampler.memory(sites_of(name), threads) for name in self.clades.names)

    def _size(self) -> int:
        given = self.given_profiles
        return self.settings.clusters if given is None else given.components

    def _affiliation_memory(self) -> float:
        return len(self.columns.sites) * self._size() * (16 * len(self.clades.names) + 60)


def as_common_profiles(profiles: ProfileSet | MixtureLike) -> Mixture:
    if isinstance(profiles, ProfileSet):
        profiles = Mixture("given", profiles.values, profiles.sizes)
    mixture = as_mixture(profiles)
    if not 2 <= mixture.components <= MAX_PROFILES:
        message = f"there can be 2 to {MAX_PROFILES:,} common profiles, not {mixture.components:,}"
        raise InputError(located(mixture.source, message))
    return mixture

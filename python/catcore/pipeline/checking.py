"""What `compare_hypotheses`, `check_adequacy` and `cross_validate` do alike."""

from collections.abc import Sequence

import numpy as np

from catcore.arguments import ModelLike, as_model, resolve_model
from catcore.data.alignment import Alignment
from catcore.data.model import HOMOGENEOUS, Model
from catcore.data.names import duplicates, listed
from catcore.data.provenance import Input
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.hypotheses import check_fits
from catcore.inference import check_search
from catcore.inference.search import default_guide
from catcore.sampling import SamplerSettings
from catcore.storage import Session


def as_models(given: Sequence[ModelLike]) -> list[Model]:
    """Each as it will be named in the results."""
    models = []
    for model in map(as_model, given):
        if model.mixture in ("CAT", "CAT-PMSF"):
            model.for_sampling()
            models.append(model)
        else:
            models.append(model.for_likelihood(False))
    if not models:
        raise InputError("name the models, as in -m LG+F+G4 LG+C20+G4 GTR+CAT+G4")
    if twice := duplicates(model.name for model in models):
        raise InputError(f"{listed(twice)} would be fitted twice")
    return models


def numbered(name: str, inputs: Sequence[Input]) -> dict[str, Input | None]:
    return {f"{name} {index}": each for index, each in enumerate(inputs, 1)}


def check_fit(alignment: Alignment, model: Model, topology: Tree | None, threads: int) -> None:
    """Declares one fit on a fixed topology, which may be yet to be found."""
    tips = alignment.taxa
    star = Tree(alignment.names, np.full(tips, tips), np.ones(tips))
    with_profiles = model.mixture == "CAT-PMSF"
    check_search(
        alignment,
        model,
        with_profiles=with_profiles,
        bootstrap=0,
        threads=threads,
        topology=topology or star,
    )


def check_topology(alignment: Alignment, topology: Tree | None, threads: int) -> None:
    if topology is None:
        check_fits(alignment, resolve_model(alignment, HOMOGENEOUS, None), threads)


def fixed_topology(alignment: Alignment, topology: Tree | None, session: Session) -> Tree:
    """The given topology, or else the best under LG+F+G4."""
    return topology or default_guide(alignment, session)


def refuse_idle_options(settings: SamplerSettings) -> None:
    if settings != SamplerSettings():
        raise InputError(
            "no chains are to be run, so leave out --chains, --sweeps, --burnin and --max-sweeps"
        )

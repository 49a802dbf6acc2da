"""Sums over bootstrap samples of the sites."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from catcore import _core
from catcore.storage import Session

#: One call to the core takes a fraction of a second and returns at most this many sums.
_WORK_PER_CALL = 200_000_000
_SUMS_PER_CALL = 2_000_000


def resampled_sums(
    values: NDArray[np.float64],
    replicates: range,
    session: Session,
    *,
    parts: Sequence[int] | None = None,
    groups: NDArray[np.intp] | None = None,
) -> Iterator[NDArray[np.float64]]:
    """Batches of sums, indexed by replicate, part, group and row of `values`.

    A replicate draws `parts[i]` sites for its part `i`, and by default has one part as long as the
    alignment. `groups` numbers each site's group from 0.
    """
    rows, sites = values.shape
    parts, sizes = parts or [sites], [sites]
    if groups is not None:
        values, sizes = values[:, np.argsort(groups, kind="stable")], np.bincount(groups).tolist()
    native = _core.SiteValues(np.ascontiguousarray(values), sizes)
    shape = (len(parts), len(sizes), rows)
    quick = session.threads * _WORK_PER_CALL // (sum(parts) * (1 + rows // 4))
    step = max(32 * session.threads, min(quick, _SUMS_PER_CALL // int(np.prod(shape))))
    for first in replicates[::step]:
        batch = (first, min(first + step, replicates.stop))
        yield native.resampled_sums(parts, session.seed, batch, session.threads).reshape(-1, *shape)
        # There is no checkpoint here, so a wall time must let the resampling finish.
        session.obey_signals()

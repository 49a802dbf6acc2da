"""Tables as plain columns, which are written without Polars and become frames on request."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import polars as pl

Table = dict[str, NDArray[Any]]


def table(**columns: Any) -> Table:
    """Single values fill their columns, and a column that is None is left out."""
    arrays = {name: _array(value) for name, value in columns.items() if value is not None}
    rows = max((len(array) for array in arrays.values() if array.ndim), default=1)
    return {name: np.broadcast_to(array, rows) for name, array in arrays.items()}


def stacked(tables: Sequence[Table]) -> Table:
    """One table's rows after another's."""
    return {name: np.concatenate([part[name] for part in tables]) for name in tables[0]}


def records(columns: Table) -> list[dict[str, Any]]:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def frame(columns: Mapping[str, Any]) -> "pl.DataFrame":
    import polars as pl

    def plain(column: Any) -> Any:
        return column.tolist() if getattr(column, "dtype", None) == np.dtype(object) else column

    return pl.DataFrame({name: plain(column) for name, column in columns.items()})


def _array(value: Any) -> NDArray[Any]:
    array = np.asarray(value)
    # As objects, a million rows of one name hold that name once.
    return np.asarray(value, dtype=object) if array.dtype.kind == "U" else array

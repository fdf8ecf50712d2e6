"""Whatever scikit-learn takes for `X`, as an Arrow table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils.validation import check_array, validate_data

from kdrop.data.columns import as_arrow


def as_table(estimator: Any, X: Any, names: Sequence[str] | None = None) -> pa.Table:
    """`names` are those that the columns were given in `fit`; without them, this is that call."""
    is_frame = hasattr(X, "columns") and hasattr(X, "dtypes")
    if not is_frame:
        rows = np.array(X, object) if isinstance(X, list) and np.array(X).dtype.kind == "U" else X
        X = check_array(rows, dtype=None, ensure_all_finite=False, estimator=estimator)
    validate_data(estimator, X, reset=names is None, skip_check_array=True)
    if not all(X.shape):
        raise ValueError(f"X must have rows and columns, but its shape is {X.shape}")
    columns = [X[name] for name in X.columns] if is_frame else X.T
    own = getattr(estimator, "feature_names_in_", [f"x{i}" for i in range(X.shape[1])])
    return pa.table([*map(as_arrow, columns)], names=[str(name).strip() for name in names or own])


def with_column(table: pa.Table, name: str, values: Any) -> tuple[pa.Table, str]:
    """The table with one more column, and the name that was free for it."""
    while name.casefold() in map(str.casefold, table.column_names):
        name += "_"
    return table.append_column(name, as_arrow(values)), name

"""What a data set plugin is and returns, and how that becomes batches."""

from kdrop._base.cores import usable_cores
from kdrop._base.limits import require_memory
from kdrop.data._dataset import Dataset, Proposal, Scaling, Signature, Split
from kdrop.data._drift import Oddity
from kdrop.data._source import DataSource
from kdrop.data._splitting import Splitting
from kdrop.data.rows import Rows

__all__ = [
    "DataSource",
    "Dataset",
    "Oddity",
    "Proposal",
    "Rows",
    "Scaling",
    "Signature",
    "Split",
    "Splitting",
    "require_memory",
    "usable_cores",
]

"""What a data set plugin is and returns, and how that becomes batches."""

from kdrop.data.dataset import Dataset, Proposal, Signature, Split
from kdrop.data.rows import Rows
from kdrop.data.source import DataSource
from kdrop.data.splitting import Splitting

__all__ = ["DataSource", "Dataset", "Proposal", "Rows", "Signature", "Split", "Splitting"]

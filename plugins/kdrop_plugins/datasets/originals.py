"""Telling the paper's own data from look-alikes, so that its figures are shown only beside it."""

import hashlib

import numpy as np

from kdrop.data import Split


def digest(*splits: Split) -> str:
    """Of images and labels as bytes. In content order, it is the same for files and for TFDS."""
    found = hashlib.sha256()
    for split in splits:
        for array in (split.inputs, split.targets):
            found.update(np.ascontiguousarray(array, "uint8").data)
    return found.hexdigest()

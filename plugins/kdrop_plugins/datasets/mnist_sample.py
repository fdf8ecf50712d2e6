from importlib.resources import files
from typing import final

import numpy as np

from kdrop.data import Dataset, DataSource, Split


@final
class MnistSample(DataSource):
    """A bundled sample of MNIST: 4,000 training and 1,000 test digits."""

    def load(self) -> Dataset:
        bundled = files("kdrop_plugins.datasets") / "mnist_sample.npz"
        with bundled.open("rb") as file, np.load(file) as arrays:
            train = Split(arrays["train_images"], arrays["train_labels"])
            test = Split(arrays["test_images"], arrays["test_labels"])
        return Dataset(train, test, scaling="unit")

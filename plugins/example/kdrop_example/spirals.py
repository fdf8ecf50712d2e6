import numpy as np
from pydantic import Field

from kdrop.data import Dataset, DataSource, Split


class Spirals(DataSource):
    """Points on interleaved spirals, one for each class."""

    arms: int = Field(default=3, ge=2)
    points: int = Field(default=1500, ge=100)
    noise: float = Field(default=0.02, ge=0)

    def load(self) -> Dataset:
        rng = np.random.default_rng(0)  # Fixed: a resumed run must see the same data.
        arm, radius = rng.integers(self.arms, size=self.points), rng.uniform(0.1, 1, self.points)
        angle = 2 * np.pi * arm / self.arms + 4 * radius
        points = radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=1)
        points += rng.normal(scale=self.noise, size=points.shape)
        return Dataset(train=Split(points, arm), scaling="standardize")

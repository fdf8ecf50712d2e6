"""Random crops and mirror images in training, and fixed ones at test time."""

from dataclasses import replace

import numpy as np
from pydantic import PositiveInt

from kdrop._base.options import Options
from kdrop.data._dataset import Signature


class Augmentation(Options):
    """A view of an image is (top, left, mirrored).

    Attributes:
        crop: The side of the square that the model sees.
        mirror: Mirror half of the training images.
        ten_crop: Test on the centre and the four corners, each also mirrored, and average.
            Otherwise on the centre alone.
    """

    crop: PositiveInt | None = None
    mirror: bool = False
    ten_crop: bool = False

    def apply_to(self, signature: Signature) -> Signature:
        """The signature that the model sees."""
        shape = signature.input_shape
        if len(shape) != 3:
            raise ValueError(f"needs images (rows, columns, channels), not inputs of shape {shape}")
        if self.crop and self.crop > min(shape[:2]):
            raise ValueError(f"a crop of {self.crop} does not fit in {shape[0]}x{shape[1]} pixels")
        return replace(signature, input_shape=(*self._size(shape), shape[2]))

    def random_views(
        self, shape: tuple[int, ...], count: int, rng: np.random.Generator
    ) -> np.ndarray:
        return rng.integers(0, [*(self._slack(shape) + 1), 1 + self.mirror], (count, 3), "int32")

    def test_views(self, shape: tuple[int, ...]) -> np.ndarray:
        bottom, right = self._slack(shape)
        views = [(bottom // 2, right // 2, 0)]
        if self.ten_crop:
            places = [views[0][:2], (0, 0), (0, right), (bottom, 0), (bottom, right)]
            views = [(*place, mirrored) for place in places for mirrored in (0, 1)]
        return np.array(views if self.crop else list(dict.fromkeys(views)), "int32")

    def _size(self, shape: tuple[int, ...]) -> tuple[int, int]:
        return (self.crop, self.crop) if self.crop else (shape[0], shape[1])

    def _slack(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.subtract(shape[:2], self._size(shape))

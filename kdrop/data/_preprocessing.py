"""What is fitted to the training split and saved with a run."""

import json
import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from kdrop.data import rows
from kdrop.data._augmentation import Augmentation
from kdrop.data._checks import as_numbers, check_shape
from kdrop.data._dataset import Scaling, Signature, Split
from kdrop.data._drift import Oddity
from kdrop.data._scaling import Centred
from kdrop.data._source import DataSource, Numbers
from kdrop.data.rows import Inputs, MappedRows
from kdrop.errors import DataError
from kdrop.tasks import TASKS, Scores, Task
from kdrop.tasks._conformal import DEFAULT_COVERAGE

FORMAT_VERSION = 2


@dataclass(frozen=True, kw_only=True)
class Preprocessing:
    """The way from raw examples to a model's inputs, and from its outputs to predictions.

    The source encodes raw inputs as numbers, which are then scaled as (x - offset) / scale.
    Its methods are for kdrop's own use, and may change.

    Attributes:
        input_shape: Of one encoded example.
        task: What the outputs mean.
        scaling: The rule that gave `offset` and `scale`.
        offset: Subtracted from the encoded inputs.
        scale: Divides them.
        bounds: The least and the greatest that each feature may then be, if it is bounded.
        origin: Subtracted first of all, in float64, where float32 would lose the differences.
        source: The data set plugin. By default, inputs are arrays of numbers already.
        fitted: Whatever its `fit` returned.
        augmentation: The crops and mirror images, if any.
    """

    input_shape: tuple[int, ...]
    task: Task
    scaling: Scaling = "none"
    offset: Any = 0.0
    scale: Any = 1.0
    bounds: Any = None
    origin: Any = None
    source: DataSource = Numbers()  # noqa: RUF009  It is immutable.
    fitted: Any = None
    augmentation: Augmentation | None = None

    @property
    def signature(self) -> Signature:
        """All that a model needs to know of the data."""
        encoders: Any = self.source.encoders(self.fitted).values()
        return Signature(
            self.input_shape,
            self.task.outputs,
            self.task.gives_probabilities,
            numbers=sum(encoder.widths[0] for encoder in encoders) if encoders else None,
            category_sizes=tuple(len(own.categories) + 1 for own in encoders if own.widths[2]),
        )

    @property
    def model_input_shape(self) -> tuple[int, ...]:
        """One example's shape once it is cropped."""
        if self.augmentation is None:
            return self.input_shape
        return self.augmentation.apply_to(self.signature).input_shape

    def encode(self, inputs: Any) -> Inputs:
        """Raw inputs as checked numbers, in the training examples' shape."""
        encoded, shape = as_numbers(self.source.encode(inputs, self.fitted)), self.input_shape
        encoded = encoded.array if isinstance(encoded, MappedRows) else encoded
        if isinstance(encoded, np.ndarray):
            squeezed = tuple(size for size in shape if size != 1)
            if encoded.shape[1:] in (squeezed, (*shape, 1), (math.prod(shape),)):
                encoded = encoded.reshape(len(encoded), *shape)
            self._refuse_scaled_pixels(encoded)
        check_shape(encoded, shape, "the input")
        return rows.streamed(encoded) if self.origin is None else Centred(encoded, self.origin)

    def oddities(self, inputs: Any, encoded: Inputs) -> list[Oddity]:
        """How these examples might differ from the training data."""
        found = list(self.source.oddities(inputs, self.fitted))
        if self.bounds is not None:
            low, high = (self.bounds + np.array([[-1e-3], [1e-3]])) * self.scale + self.offset
            first, pairs = 0, [np.empty((0, 2), int)]
            for block in rows.blocks(encoded):
                is_far = ((block < low) | (block > high)).reshape(len(block), -1, len(low))
                pairs.append(np.argwhere(is_far.any(axis=1)) + np.array([first, 0]))
                first += len(block)
            examples, features = np.concatenate(pairs).T
            problem = "are far outside the training data's range"
            found += [Oddity(str(f), problem, examples[features == f]) for f in np.unique(features)]
        return found

    def score(
        self,
        outputs: np.ndarray,
        targets: np.ndarray,
        raw: Split,
        coverage: float = DEFAULT_COVERAGE,
    ) -> Scores:
        """The task's scores, and the source's own, which can be too slow for every epoch."""
        own = self.source.extra_scores(raw, outputs, self.fitted)
        return self.task.score(outputs, targets, raw.weights, coverage=coverage) | dict(own)

    def test_views(self, examples: int) -> list[np.ndarray | None]:
        """The views to average a prediction over, the centre first."""
        if self.augmentation is None:
            return [None]
        views = self.augmentation.test_views(self.input_shape)
        return [np.tile(view, (examples, 1)) for view in views]

    def value_range(self, encoded: Inputs) -> list[float]:
        """The least and the greatest input that the model gets from such examples."""
        sample = next(rows.blocks(encoded, 2**22))
        ends = (0, 255) if sample.dtype == "uint8" else (sample.min(), sample.max())
        low, high = ((float(end) - self.offset) / self.scale for end in ends)
        return [float(np.min(low)), float(np.max(high))]

    def bypassed(self, input_shape: tuple[int, ...]) -> Preprocessing:
        """The same task, for inputs that a model takes as they are."""
        return Preprocessing(input_shape=tuple(input_shape), task=self.task)

    def to_json(self) -> str:
        """All but the source, which a recipe describes."""
        task: Any = self.task
        saved = {"format_version": FORMAT_VERSION} | vars(self)
        del saved["source"]
        saved["task"] = {"name": task.name} | asdict(task)
        saved["augmentation"] = self.augmentation and self.augmentation.model_dump()
        return json.dumps(saved, default=np.ndarray.tolist)

    @classmethod
    def from_json(cls, text: str | bytes, source: DataSource) -> Self:
        """What `to_json` wrote, in any released format."""
        saved = json.loads(text)
        if saved.pop("format_version", 1) == 1:
            saved = _from_format_1(saved)
        saved["input_shape"] = tuple(saved["input_shape"])
        saved["task"] = TypeAdapter(TASKS[saved["task"].pop("name")]).validate_python(saved["task"])
        arrays = ("offset", "scale", "bounds", "origin")
        saved |= {key: np.array(saved[key]) for key in arrays if saved.get(key) is not None}
        saved["augmentation"] = saved["augmentation"] and Augmentation(**saved["augmentation"])
        return cls(source=source, **saved)

    def _refuse_scaled_pixels(self, encoded: np.ndarray) -> None:
        is_image = self.scaling == "unit" or len(self.input_shape) == 3
        takes_bytes = is_image and max(np.max(self.offset), np.max(self.scale)) > 10
        is_float = encoded.dtype.kind == "f" and encoded.size
        if takes_bytes and is_float and 0 <= encoded.min() < encoded.max() <= 1:
            raise DataError(
                "these pixels lie between 0 and 1, but the run takes them from 0 to 255 and "
                "scales them itself; multiply by 255"
            )


def _from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    classes, indexed = saved.pop("classes"), saved.pop("indexed")
    offset, scale = saved.pop("target_offset"), saved.pop("target_scale")
    if classes is None:
        return saved | {"task": {"name": "regression", "offset": offset, "scale": scale}}
    return saved | {"task": {"name": "classification", "classes": classes, "indexed": indexed}}

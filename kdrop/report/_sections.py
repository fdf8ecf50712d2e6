"""Which figures a run's report has, and how to read each."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from kdrop import averaging
from kdrop._keras.kernels import activation_of, output_layers
from kdrop.averaging._layerwise import activities
from kdrop.data import Split
from kdrop.layers._adapters import samplers
from kdrop.plots import _figures as figures
from kdrop.report import _measurements as measurements
from kdrop.runs._run import Run
from kdrop.tasks._scores import headline

Found = Iterator[tuple[str, str, Figure]]

_SAMPLE_COUNTS = (1, 2, 5, 10, 20, 50, 100)
_MOST_EXAMPLES = 2000
_MOST_ACTIVATIONS = 2**24  # Bounds the report's time and memory, whatever the net's size.


def from_folder(run: Run) -> Found:
    yield (
        "Learning curves",
        "The training loss is measured with dropout on, the errors with the mean network. If the "
        "loss falls while the error rises, the net is overfitting.",
        figures.learning_curves(run.history, headline(run.preprocessing)),
    )
    yield (
        "Schedules",
        "The learning rate and the momentum that each epoch used.",
        figures.schedules(run.history),
    )
    if (filters := measurements.first_filters(run.model)) is not None:
        yield (
            "First-layer filters",
            "Each tile is one unit's incoming weights. Clean strokes and spots are useful alone; "
            "tiles of noise work only together, which is the co-adaptation that dropout breaks.",
            figures.filters(filters[:100]),
        )
    if norms := measurements.unit_norms(run):
        yield (
            "Unit norms",
            "The length of each unit's incoming weights. Units on a dashed line are held back "
            "by the max-norm bound; if none reaches it, the bound does nothing.",
            figures.unit_norms(norms[:8]),
        )


def from_data(run: Run, test: Split) -> Found:
    model, preprocessing = run.model, run.preprocessing
    inputs, targets = run.encode(test.inputs), preprocessing.encode_targets(test.targets)
    size = sum(math.prod(layer.output.shape[1:]) for layer in model.layers if activation_of(layer))
    count = min(len(targets), _MOST_EXAMPLES, max(8, _MOST_ACTIVATIONS // max(size, 1)))
    chosen = np.sort(np.random.default_rng(0).permutation(len(targets))[:count])
    x, y, name = run.scale(inputs[chosen]), targets[chosen], headline(preprocessing)
    last = [*output_layers(model), model.layers[-1]]
    hidden = {
        layer: values
        for layer, values in activities(model, x).items()
        if layer not in last and layer in model.layers and activation_of(layer) != "linear"
    }
    if hidden:
        yield (
            "Activation sparsity",
            "The hidden units' outputs on test examples, on a log scale. A tall bar at zero and a "
            "thin tail mean that few units respond to any one example.",
            figures.sparsity({layer.name: values for layer, values in hidden.items()}),
        )
        errors = {
            layer.name: measurements.error_without_units(run, layer, x, y)
            for layer in [*hidden][-4:]
        }
        yield (
            "Co-adaptation",
            f"The error on {count:,} test examples as a layer loses random units, with the "
            "rest scaled up to match. The flatter the curve, the less the units need each other.",
            figures.removal(measurements.REMOVED_SHARES, errors, name),
        )
    if samplers(model):
        mean_network = measurements.error(run, model.predict(x, batch_size=250, verbose=0), y)
        errors_by_count = measurements.error_by_samples(run, x, y, _SAMPLE_COUNTS)
        yield (
            "Monte Carlo against the mean network",
            f"The error on {count:,} test examples of the mean of k thinned nets. Where the curve "
            "meets the dashed line, one pass through the mean network is worth k of them.",
            figures.monte_carlo(_SAMPLE_COUNTS, errors_by_count, mean_network, name),
        )
        layers = averaging.layer_averages(model, x[: max(2, count // 20)], samples=200)
        yield (
            "The averaging gap",
            "How far each layer's value in the mean network is from its mean over 200 masks, and "
            "from their normalised geometric mean. If gaps are far below the spread, scaling "
            "stands in well for the ensemble; sampling alone leaves about 6% of the spread.",
            figures.averaging_gap([layer for layer in layers if layer.variance.max() > 1e-12]),
        )
    if run.classes:
        outputs = run.predict(test.inputs)
        yield (
            "Calibration",
            "How often the net is right against how sure it is; a larger dot holds more examples. "
            "Below the diagonal it is overconfident, and above it too modest.",
            figures.calibration(*measurements.calibration(outputs, targets)),
        )
        yield (
            "Confusion matrix",
            "Each row is a true class and each column a predicted one, shaded by its share of the "
            "row. Everything off the diagonal is a mistake.",
            figures.confusion(measurements.confusion(outputs, targets), run.classes),
        )

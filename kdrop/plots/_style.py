"""What all the plots share."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from kdrop._base.text import printable
from kdrop.tasks import Metric

_STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "legend.frameon": False,
    "text.parse_math": False,  # A class called "$5" is not a formula.
    "axes.formatter.use_mathtext": False,
}


@contextmanager
def style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


@style()
def as_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


def panels(count: int, width: float = 9, height: float = 3) -> tuple[Figure, list[Any]]:
    columns = min(count, 4) if count != 5 else 3
    rows = math.ceil(count / columns)
    figure = Figure((width, height * rows), dpi=100, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def label_scores(panel: Any, metric: Metric) -> Any:
    panel.set(ylabel=metric.label)
    if metric.spec.endswith("%"):
        panel.yaxis.set_major_formatter(PercentFormatter(1))
    return panel


def shortened(text: str, limit: int) -> str:
    return printable(text if len(text) <= limit else f"{text[: limit - 1]}…")

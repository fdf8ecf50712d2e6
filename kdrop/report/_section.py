import base64
from dataclasses import dataclass

from matplotlib.figure import Figure

from kdrop import plots


@dataclass(frozen=True)
class Section:
    title: str
    how_to_read: str
    figure: Figure

    @property
    def png(self) -> str:
        return base64.b64encode(plots.as_png(self.figure)).decode()

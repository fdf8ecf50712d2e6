"""The rows of docs/results.md, as rows.yaml defines them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

MEASURED = Path(__file__).with_name("measured.json")


@dataclass(frozen=True)
class Row:
    name: str
    recipe: str
    changes: Sequence[str] = ()
    short: Sequence[str] = ()
    reuses: str | None = None
    paper: float | None = None
    other_data: str | None = None

    def overrides(self, full: bool) -> list[str]:
        return [*self.changes, *(() if full else self.short)]


ROWS = {
    name: Row(name, **{"recipe": name} | fields)
    for name, fields in yaml.safe_load(Path(__file__).with_name("rows.yaml").read_text()).items()
}

"""Writing figures into the docs, between a pair of markers: <!-- NAME --> and <!-- end -->."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"


def markdown_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def filled(text: str, name: str, content: str) -> str:
    pattern = rf"(?s)(<!-- {name} -->\n).*?(?=<!-- end -->)"
    new, count = re.subn(pattern, lambda found: f"{found[1]}{content}\n", text)
    if count != 1:
        raise ValueError(f"expected one block called {name!r}, and found {count}")
    return new


def publish(page: str, name: str, heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, and put it in its place on the page."""
    table, file = markdown_table(heading, rows), DOCS / page
    print(table)
    file.write_text(filled(file.read_text("utf-8"), name, table), "utf-8")

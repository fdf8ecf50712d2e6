"""Run docs/tutorial.md, and give it its real output and figures: python -m scripts.tutorial"""

import base64
import contextlib
import io
import re
import subprocess
import tempfile
from pathlib import Path

from scripts.pages import DOCS

PAGE = DOCS / "tutorial.md"
FIGURES = {"Which columns matter": "tutorial-columns.png", "Coverage": "tutorial-coverage.png"}


def run(language: str, code: str) -> str:
    if language == "console":
        shell = {"shell": True, "text": True, "check": True}
        return subprocess.run(
            code, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **shell
        ).stdout
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, {})
    return output.getvalue()


def save_figure(report: Path, title: str, target: Path) -> None:
    found = re.search(f'alt="{title}" src="data:image/png;base64,([^"]+)', report.read_text())
    assert found, title
    target.write_bytes(base64.b64decode(found[1]))


def main() -> None:
    output = ""

    def refresh(block: re.Match[str]) -> str:
        nonlocal output
        if block[1] == "text":
            return f"```text\n{output}```"
        output = run(block[1], block[2])
        return block[0]

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        PAGE.write_text(re.sub(r"(?ms)^```(\w+)\n(.*?)^```", refresh, PAGE.read_text()))
        for title, name in FIGURES.items():
            save_figure(Path("runs/diabetes/report.html"), title, DOCS / "images" / name)


if __name__ == "__main__":
    main()

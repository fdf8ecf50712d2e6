"""The docs' `python` blocks and `console` commands run, and their `yaml` blocks are valid recipes."""

import re
import shlex
from pathlib import Path

import pytest

from kdrop.recipe import Recipe
from kdrop.recipe._schema import Training
from scripts import api_reference, cli_reference
from tests.helpers import ROOT, kdrop_command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page):
    rows = "".join(f"{'ABC'[i % 3]},{i % 3 + i / 200},{'mf'[i % 2]}\n" for i in range(60))
    Path("penguins.csv").write_text(f"species,bill,sex\n{rows}")
    Path("houses.csv").write_text(f"district,price,kind\n{rows}")
    text, names = page.read_text(), {"__name__": "docs"}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(code, names)
        elif language == "yaml":
            Path("example.yaml").write_text(code)
            kdrop_command("show", "example.yaml")
        elif language == "console":
            for command, _, target in (line.partition(" > ") for line in code.splitlines()):
                output = kdrop_command(*shlex.split(command, comments=True)[1:])
                Path(target.split()[0] if target else "output").write_text(output.stdout)
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link


def test_the_references_are_current():
    assert (ROOT / "docs/cli.md").read_text() == cli_reference.reference()
    assert (ROOT / "docs/api.md").read_text() == api_reference.reference()


def test_every_recipe_key_is_documented():
    text = (ROOT / "docs/recipes.md").read_text()
    keys = [*Recipe.model_fields, *(f"training.{key}" for key in Training.model_fields)]
    assert [key for key in keys if f"`{key}" not in text] == []


def test_the_tutorial_shows_the_real_plugin():
    source = (ROOT / "plugins/example/kdrop_example/spirals.py").read_text()
    assert source in (ROOT / "docs/plugins.md").read_text()

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdrop.errors import RecipeError
from kdrop.recipe import Recipe, bundled_recipes, load_recipe
from kdrop.recipe import _tree as tree
from kdrop.schedules import ExponentialDecay, LinearDecay

ORIGIN = tree.Origin("text", Path())


def load(text, *overrides):
    Path("r.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_recipe("r.yaml", overrides)


def problems(text, *overrides):
    with pytest.raises(RecipeError) as caught:
        load(text, *overrides)
    return list(caught.value.problems)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("010", 10),
        ("no", "no"),
        ("1e3", 1000),
        ("1_000", 1000),
        ("'1'", "1"),
        ("True", True),
        (".5", 0.5),
        ("1:30", "1:30"),
        ("2024-01-02", "2024-01-02"),
        ("1e999", "1e999"),
    ],
)
def test_scalars_mean_what_people_mean(text, value):
    found = tree.parse(text, ORIGIN).value
    assert (found, type(found)) == (value, type(value))


SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-(10**9), 10**9)
    | st.floats(allow_nan=False, allow_infinity=False)
)
WORDS = st.text() | st.from_regex(r"[-+0-9._eE]{1,5}|null|TRUE|~", fullmatch=True)


@given(
    st.recursive(
        SCALARS | WORDS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=8
    )
)
def test_dump_and_parse_round_trip(data):
    assert tree.parse(tree.dump([data]), ORIGIN).plain() == [data]


@given(st.text("{}[]:,-&*!|>'\"#%\\ \n\tabU1", max_size=30))
def test_any_text_gives_a_tree_or_a_message(text):
    try:
        assert isinstance(tree.parse(text, ORIGIN), tree.Node)
    except RecipeError as error:
        assert str(error).startswith("text")


def test_all_mistakes_are_reported_together_with_their_lines():
    text = """\
extends: mnist
sed: 1
data: {pth: x}
training:
  epochs: true
  batch_size: 0
  learning_rate: {ExponentialDecay: {initial: nan, facter: 0.5}}
  momentum: {MomentumRmp: {}}
  max_norm: 15
strategy: {name: singel}
"""
    expected = [
        "r.yaml:3: data.pth: unknown key; did you mean 'path'?",
        "r.yaml:5: training.epochs: expected a number",
        "r.yaml:6: training.batch_size: must be greater than 0",
        "r.yaml:7: training.learning_rate.ExponentialDecay.initial: must be a finite number",
        "r.yaml:7: training.learning_rate.ExponentialDecay.facter: unknown key; did you mean 'factor'?",
        "r.yaml:8: training.momentum: unknown schedule 'MomentumRmp'; did you mean 'MomentumRamp'?",
        "r.yaml:9: training.max_norm: say which bound",
        "r.yaml:10: strategy.name: none of the installed strategies is called 'singel'; did you mean 'single'?",
        "r.yaml:2: sed: unknown key; did you mean 'seed'?",
    ]
    found = problems(text)
    assert [line[: len(start)] for line, start in zip(found, expected, strict=True)] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2", "r.yaml:2: 'seed' is given twice"),
        ("a: !!python/object/apply:os.getcwd []", "plain data"),
        ("a: " + "[" * 5000, "nest at most"),
        ("a: &a [*a]", "aliases expanded"),
        (
            "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9 if i else ''}1]\n" for i in range(12)),
            "aliases expanded",
        ),
        ("#" * 70_000, "at most 65,536 bytes"),
        ("training:\n\tepochs: 1", "not tabs"),
        (b"seed: \xff", "UTF-8"),
        ("", "a recipe is a mapping"),
        ("extends: r.yaml", "circle"),
        ("extends: mnst", "did you mean 'mnist'"),
        ("extends: mnist\ntraining: {epocs: null}", "did you mean 'epochs'"),
        ("extends: mnist\nmodel:\n  layers:\n  - Dense:\n    units: 1", "indent the arguments"),
        ("extends: mnist\ntraining: {optimizer: Adam}", "training.momentum=null"),
        ("extends: mnist\ntraining: {momentum: 1}", "below 1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(text, message):
    assert message in problems(text)[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recipe_saved_on_windows(encoding):
    text = bundled_recipes()["mnist"].read_text().replace("\n", "\r\n")
    assert load(text.encode(encoding)).plain() == load_recipe("mnist").plain()


def test_extends_merges_mappings_and_replaces_the_rest():
    recipe = load("""\
extends: mnist
data: {name: mnist_sample}
training: {learning_rate: {LinearDecay: {initial: 1, epochs: 5}}, max_norm: {length: 2}, momentum: null}
""")
    training = recipe.training
    assert (training.epochs, training.momentum) == (3000, None)
    assert training.learning_rate == LinearDecay(initial=1, epochs=5)
    assert (training.max_norm.length, training.max_norm.squared_length) == (2, None)
    assert (recipe.paper, recipe.baseline, recipe.plain()["data"]) == (
        None,
        None,
        {"name": "mnist_sample"},
    )


@pytest.mark.parametrize("key", ["2.units", "2.Dense.units", "-5.units"])
def test_an_override_reaches_into_a_layer(key):
    for override in (f"model.layers.{key}=7", "model.layers[2].units=7"):
        assert load_recipe("mnist", [override]).model.layers[2].arguments == {
            "units": 7,
            "activation": "sigmoid",
            "bias_initializer": {"Constant": {"value": -2}},
        }


def test_overrides():
    recipe = load_recipe(
        "mnist",
        [
            "model.layers.Dropout.rate=1e-1",
            "model.layers.0.name=flat",
            "model.layers.flat=null",
            "training.learning_rate.initial=2",
            "training.max_norm.length=3",
            "data.path=take #2: new",
            "data.name=cifar10",
        ],
    )
    assert [layer.arguments.get("rate") for layer in recipe.model.layers] == [0.1, None] * 3
    assert recipe.training.learning_rate == ExponentialDecay(initial=2, factor=0.998)
    assert recipe.training.max_norm.model_dump(exclude_defaults=True) == {"length": 3}
    assert recipe.data.path == Path("take #2: new").resolve()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("seed", "key=value"),
        ("model.layers.9.units=1", "from 0 to 6"),
        ("model.layers.Dens.units=1", "'Dense'"),
        ("training.epochs=x", "override 'training.epochs=x': training.epochs: must be"),
    ],
)
def test_bad_overrides(override, message):
    assert message in problems("extends: mnist", override)[0]


def test_a_users_own_names_are_never_taken_for_a_class_or_a_bound():
    Path("base.yaml").write_text(
        "extends: mnist\ndata: {name: table, path: t, label: y, columns: {a: text}}\ntraining: {per_weight: {Top: {rate_scale: 2}}}"
    )
    recipe = load(
        "extends: base.yaml\ndata: {columns: {length: category}}",
        "training.per_weight.bias.rate_scale=3",
    )
    assert (list(recipe.data.columns), list(recipe.training.per_weight)) == (
        ["a", "length"],
        ["Top", "bias"],
    )


def test_paths_start_from_the_file_that_holds_them():
    Path("base").mkdir()
    Path("base/b.yaml").write_text("extends: mnist\ndata: {path: digits}")
    assert load("extends: base/b.yaml").data.path == Path("base/digits").resolve()


@pytest.mark.parametrize("name", bundled_recipes())
def test_a_resolved_recipe_reads_back_the_same(name):
    plain = load_recipe(name).plain()
    assert load(tree.dump(plain)).plain() == plain


def test_a_mapping_in_a_list_merges_and_a_layer_is_replaced():
    changes = ["pretraining.rbms.1={epochs: 7}", "model.layers.4={Dense: {units: 500}}"]
    recipe = load_recipe("mnist-dbm", changes)
    assert (recipe.pretraining.rbms[1].epochs, recipe.pretraining.rbms[1].cd_grows_every) == (7, 20)
    assert recipe.model.layers[4].arguments == {"units": 500}


@pytest.mark.parametrize("name", bundled_recipes())
def test_a_recipe_survives_the_trip_through_plain_data(name):
    recipe = load_recipe(name)
    assert Recipe.from_dict(recipe.plain()) == recipe.with_changes({}) == recipe


@pytest.mark.parametrize(
    ("changes", "overrides"),
    [
        ({"training.epochs": np.int64(5)}, ["training.epochs=5"]),
        ({"training.learning_rate.initial": 3}, ["training.learning_rate.initial=3"]),
        (
            {"training.momentum": LinearDecay(initial=0.5, epochs=2)},
            ["training.momentum={LinearDecay: {initial: 0.5, epochs: 2}}"],
        ),
        ({"training.max_norm.length": 2}, ["training.max_norm.length=2"]),
        (
            {"training.max_norm": None, "model.layers.1": None},
            ["training.max_norm=null", "model.layers.1=null"],
        ),
        ({"data.path": Path("a b"), "data.name": "arrays"}, ["data.path=a b", "data.name=arrays"]),
    ],
)
def test_changing_an_object_is_the_same_as_overriding_its_file(changes, overrides):
    recipe = load_recipe("mnist")
    assert recipe.with_changes(changes) == load_recipe("mnist", overrides) != recipe


def test_changed_values_are_never_read_as_yaml():
    changes = {"model.layers.0.name": "007", "data.path": "{null}"}
    recipe = load_recipe("mnist").with_changes(changes)
    assert (recipe.model.layers[0].arguments["name"], recipe.data.path.name) == ("007", "{null}")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"training.epocs": 1}, "change 'training.epocs'.*did you mean 'epochs'"),
        ({"training.optimizer": "Adam"}, r"mnist.yaml:\d+: training.momentum: only kdrop's SGD"),
        ({"seed": print}, "plain, finite data"),
        ({"model.layers.Dropout.rate": float("nan")}, "plain, finite data"),
    ],
)
def test_a_changed_recipes_mistakes_keep_their_places(changes, message):
    with pytest.raises(RecipeError, match=message):
        load_recipe("mnist").with_changes(changes)

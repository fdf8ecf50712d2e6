"""The loop and the Predictor, with no recipe and no folder."""

import copy
import pickle
from pathlib import Path

import keras
import numpy as np
import pytest

import kdrop
from kdrop.data import Split
from kdrop.errors import UsageError
from kdrop.inference import Preprocessing
from kdrop.tasks import Classification, Metric
from kdrop.training import EarlyStopping, Listener, Stage, fit
from kdrop.training._variables import all_variables
from kdrop.training.tensorflow_engine import TensorFlowEngine
from tests.helpers import blobs, csv_rows, kdrop_command

X, Y, X_TEST, Y_TEST = blobs().values()
DATA = {"train": Split(X, Y), "validation": Split(X_TEST, Y_TEST)}
PREPROCESSING = Preprocessing(input_shape=(12,), task=Classification(["0", "1", "2"]))


def new_stage(*first_layers):
    keras.utils.set_random_seed(0)
    layers = [
        *first_layers,
        kdrop.layers.Dropout(0.2, name="drop"),
        keras.layers.Dense(3, "softmax", name="out"),
    ]
    model, optimizer = (
        keras.Sequential([keras.Input((12,)), *layers]),
        kdrop.optimizers.SGD(0.5, 0.5),
    )
    optimizer.build(model.trainable_variables)

    def losses(outputs, targets):
        return keras.losses.sparse_categorical_crossentropy(targets, outputs)

    return Stage(
        model=model,
        optimizer=optimizer,
        forward=lambda inputs: model(inputs, training=True),
        example_losses=losses,
        preprocessing=PREPROCESSING,
        epochs=3,
        batch_size=50,
    )


class Events(Listener):
    def __init__(self, stop_after=None):
        self.seen, self.stop_after = [], stop_after
        for event in ("train_begin", "stage_begin", "epoch_end", "stage_end", "train_end"):
            setattr(self, f"on_{event}", lambda *_, event=event: self.seen.append(event))

    def should_stop(self, trainer):
        return trainer.state.epoch == self.stop_after

    def close(self):
        self.seen.append("close")


def test_fit_stops_when_asked_goes_on_exactly_and_writes_nothing():
    whole, halves, events = new_stage(), new_stage(), Events(stop_after=1)
    expected = fit([whole], DATA, TensorFlowEngine(), seed=1)
    state = fit([halves], DATA, TensorFlowEngine(), seed=1, listeners=[events])
    assert events.seen == [
        "train_begin",
        "stage_begin",
        "epoch_end",
        "stage_end",
        "train_end",
        "close",
    ]
    state = fit([halves], DATA, TensorFlowEngine(), seed=1, state=copy.deepcopy(state))
    assert [record.loss for record in state.history] == [record.loss for record in expected.history]
    np.testing.assert_equal(halves.model.get_weights(), whole.model.get_weights())
    assert kdrop.Predictor(whole.model, PREPROCESSING).evaluate(X_TEST, Y_TEST)["error_rate"] < 0.05
    assert not list(Path().iterdir())


@pytest.mark.parametrize(("higher_is_better", "best"), [(False, 3), (True, 1)])
def test_early_stopping_goes_the_metrics_way(higher_is_better, best):
    stopping = EarlyStopping(Metric("log_loss", "", higher_is_better=higher_is_better), patience=1)
    state = fit([new_stage()], DATA, TensorFlowEngine(), seed=0, listeners=[stopping])
    assert (state.best.epoch, state.epoch) == (best, min(best + 1, 3))


def test_variables_have_the_same_names_whatever_was_built_before():
    def names():
        recurrent = keras.layers.Bidirectional(keras.layers.GRU(2, dropout=0.1), name="both")
        stage = new_stage(keras.layers.Reshape((4, 3)), recurrent)
        variables = all_variables([stage])
        assert len(variables) == len(stage.model.variables) + len(stage.optimizer.variables)
        return [*variables]

    assert names() == names()
    assert {"train/out/kernel", "train/out/kernel/velocity", "train/both/kernel:1/velocity"} <= {
        *names()
    }


@pytest.mark.slow
def test_a_predictor_needs_no_folder_and_pickles(small_run):
    expected = small_run.predict(X_TEST)
    predictor = kdrop.Predictor(small_run.model, small_run.preprocessing)
    samples = predictor.sample(X_TEST, 5)
    for original in (predictor, small_run):
        np.testing.assert_array_equal(
            pickle.loads(pickle.dumps(original)).predict(X_TEST), expected
        )
    np.testing.assert_allclose(predictor.uncertainty(X_TEST, 5).sd, samples.std(axis=0), atol=1e-5)
    assert predictor.predict(X_TEST[:0]).shape == (0, 3)


def test_train_takes_a_dict_a_recipe_and_listeners(small, small_run):
    events, recipe = Events(), kdrop.Recipe.from_dict({"extends": small})
    run = kdrop.train(recipe, listeners=[events], quiet=True)
    assert (run.path, events.seen.count("epoch_end")) == (Path("runs/small-1"), 4)
    np.testing.assert_equal(run.model.get_weights(), small_run.model.get_weights())
    with pytest.raises(UsageError, match="not classes or callbacks"):
        kdrop.train(recipe, listeners=[keras.callbacks.EarlyStopping()])


@pytest.mark.slow
def test_a_new_score_is_one_definition(small, monkeypatch):
    sureness = Metric(
        "sureness", "mean confidence", lambda o: o.mean(o.predictions.max(axis=1)), ".1%"
    )
    monkeypatch.setattr(Classification, "metrics", (*Classification.metrics, sureness))
    comparison = kdrop.compare({"extends": small}, seeds=1, quiet=True)
    folder = comparison.path / "small/seed-0"
    value = kdrop.load(folder).history[-1]["test_sureness"]
    assert f"mean confidence {value:.1%}" in kdrop_command("evaluate", folder).stdout
    row = csv_rows((comparison.path / "comparison.csv").read_text())[1]
    assert float(row["mean_sureness"]) == pytest.approx(value)
    for reported in (folder, comparison.path):
        page = kdrop.write_report(reported).read_text()
        assert "mean confidence" in page
        assert f"{value:.1%}" in page

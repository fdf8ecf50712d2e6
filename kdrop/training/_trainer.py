import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kdrop.data import Split, rows
from kdrop.inference import Predictor
from kdrop.tasks import Metric, Scores
from kdrop.training._engine import Engine
from kdrop.training._stage import Stage, optimizer_setting
from kdrop.training._state import TrainState
from kdrop.training._variables import all_variables, model_variables, restore, snapshot


class Trainer:
    """What a `Listener` sees of training.

    Attributes:
        stages: All of them, in order.
        data: The encoded examples, by split.
        engine: The devices. `engine.is_chief` says whether this worker should write and print.
        state: How far training has got.
        steps_per_epoch: In the current stage.
    """

    def __init__(
        self, stages: Sequence[Stage], data: Mapping[str, Split], engine: Engine, state: TrainState
    ) -> None:
        self.stages, self.data, self.engine, self.state = stages, data, engine, state
        self.steps_per_epoch = 0
        self._is_settled = False
        self._unaveraged: dict[str, np.ndarray] = {}
        self._out_of_fold: np.ndarray | None = None
        self._features: dict[str, Split] = {}

    @property
    def stage(self) -> Stage:
        """The current stage."""
        return self.stages[self.state.stage]

    @property
    def held_out(self) -> list[str]:
        """The splits to score. An ensemble's folds are its `validation`, if it has no other."""
        names = [name for name in self.data if name != "train"]
        return [*names, "validation"] if self.is_out_of_fold("validation") else names

    def is_out_of_fold(self, split: str) -> bool:
        """Tell whether a split is the training examples, each met by the member that held it out.

        Args:
            split: One of `held_out`.

        Returns:
            Whether it is.
        """
        return split == "validation" and split not in self.data and bool(self.stages[-1].members)

    def outputs(self, split: str) -> np.ndarray:
        """Run the last stage's mean network. All workers must do so together.

        Args:
            split: `train`, or one of `held_out`.

        Returns:
            The model's outputs for each example.
        """
        stage = self.stages[-1]
        if self.is_out_of_fold(split):
            return self._out_of_fold_outputs()
        each = self.member_outputs(self.examples(stage, split).inputs)
        return np.asarray(stage.preprocessing.task.combine(each)) if stage.members else each[0]

    def member_outputs(self, inputs: rows.Inputs) -> list[np.ndarray]:
        """Run each member's mean network, where a plain net is its own one member.

        Args:
            inputs: Encoded examples, as the last stage takes them.

        Returns:
            Each member's outputs.
        """
        self.settle()
        if (members := self.stages[-1].members) is None:
            return [self._predictor.outputs(inputs)]
        return [members.outputs(self._predictor, k, inputs) for k in range(members.count)]

    def score(self, split: str) -> Scores:
        """Score the last stage's mean network. All workers must do so together.

        Args:
            split: `train`, or one of `held_out`.

        Returns:
            The scores that a history has.
        """
        examples = self.data["train" if self.is_out_of_fold(split) else split]
        task, metrics = self.stages[-1].preprocessing.task, self.stages[-1].metrics
        return task.score(self.outputs(split), examples.targets, examples.weights, metrics)

    def score_members(self, metric: Metric) -> list[float]:
        """Score each member of an ensemble on its own fold.

        Args:
            metric: The score.

        Returns:
            Its values. Where it does not apply, as to a fold of one class, the loss stands in.
        """
        stage, train, outputs = self.stages[-1], self.data["train"], self._out_of_fold_outputs()
        task, values = stage.preprocessing.task, list[float]()
        for fold in self._folds:
            weights = None if train.weights is None else train.weights[fold] + 1e-30
            scores = task.score(outputs[fold], train.targets[fold], weights, [metric])
            if not scores:
                loss = task.score(outputs[fold], train.targets[fold], weights, [task.loss_metric])
                scores = {name: -v if metric.higher_is_better else v for name, v in loss.items()}
            values += scores.values()
        return values

    def settle(self) -> None:
        """Make the last stage's model the one to score or keep, until the next step.

        It takes the optimiser's moving average of the weights, if there is one, and brings batch
        normalisation up to date.
        """
        stage = self.stages[-1]
        if self._is_settled:
            return
        if stage.optimizer.use_ema and optimizer_setting(stage.optimizer, "iterations"):
            weights = {name: v for name, v in model_variables(stage).items() if v.trainable}
            self._unaveraged = snapshot(weights)
            stage.optimizer.finalize_variable_values(stage.trainable_variables)
        if stage.recalibrates:
            inputs = rows.streamed(self.examples(stage, "train").inputs)
            for member in stage.each_member(keep_changes=True):
                own = (
                    inputs.subset(np.flatnonzero(stage.folds != member))
                    if stage.members
                    else inputs
                )
                self._predictor.recalibrate_batch_norm(own)
        self._is_settled = True

    def keep(self, values: Mapping[str, np.ndarray]) -> None:
        """Give the last stage's model other values, such as those of an earlier epoch.

        Args:
            values: By the variables' names.
        """
        variables = model_variables(self.stages[-1])
        restore({name: variables[name] for name in values}, values)
        self._out_of_fold = None

    def unsettle(self) -> None:
        """Go back to the weights that training works on."""
        if self._unaveraged:
            self.keep(self._unaveraged)
        self._is_settled, self._unaveraged, self._out_of_fold = False, {}, None

    def snapshot(self) -> dict[str, np.ndarray]:
        """Copy what training would go on from.

        Returns:
            The value of every variable of every stage, by name.
        """
        return snapshot(all_variables(self.stages)) | self._unaveraged

    def examples(self, stage: Stage, name: str) -> Split:
        """Give a split as a stage takes it: through its frozen part, if it has one.

        Args:
            stage: One of `stages`.
            name: The name of one of `data`.

        Returns:
            The examples.
        """
        split = self.data[name]
        if stage.frozen is None:
            return split
        key = f"{stage.name}/{name}"
        if key not in self._features:
            frozen = Predictor(stage.frozen.model, stage.frozen.preprocessing, self.engine)
            self._features[key] = replace(split, inputs=frozen.outputs(split.inputs))
        return self._features[key]

    def _out_of_fold_outputs(self) -> np.ndarray:
        self.settle()
        if self._out_of_fold is None:
            inputs, members = rows.streamed(self.data["train"].inputs), self.stages[-1].members
            assert members
            folds = enumerate(self._folds)
            each = [members.outputs(self._predictor, k, inputs.subset(fold)) for k, fold in folds]
            self._out_of_fold = np.empty((len(inputs), *each[0].shape[1:]), "float32")
            self._out_of_fold[np.concatenate(self._folds)] = np.concatenate(each)
        return self._out_of_fold

    @functools.cached_property
    def _folds(self) -> list[np.ndarray]:
        folds = np.asarray(self.stages[-1].folds)
        return [np.flatnonzero(folds == member) for member in range(folds.max() + 1)]

    @property
    def _predictor(self) -> Predictor:
        stage, key = self.stages[-1], (self.engine, "predictor")
        if key not in stage.compiled:
            make = (
                stage.members.predictor
                if stage.members
                else functools.partial(Predictor, stage.model)
            )
            stage.compiled[key] = make(stage.preprocessing, self.engine)
        predictor: Predictor = stage.compiled[key]
        return predictor

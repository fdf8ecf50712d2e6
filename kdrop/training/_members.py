from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kdrop.data._batches import Chunk
from kdrop.data.rows import Inputs
from kdrop.inference import Predictor, Preprocessing
from kdrop.inference._devices import Devices, PredictFunction

if TYPE_CHECKING:
    import keras


class Members:
    """An ensemble's variables. Each is the stack of all the members' values for one of `model`'s.

    The step runs `model` once for each member, so it is traced and compiled only once.

    Args:
        models: The members as they start, built alike. The first stands for all.
    """

    def __init__(self, models: Sequence["keras.Model"]) -> None:
        from kdrop._keras.stacking import OneMember, stack_variables

        self.model, self.count = models[0], len(models)
        alike = zip(*(model.variables for model in models), strict=True)
        self._stacked = {id(variables[0]): stack_variables(variables) for variables in alike}
        self._one = OneMember(self.model, [*self._stacked.values()])

    def stacked(self, variable: "keras.Variable") -> "keras.Variable":
        """Find the stack.

        Args:
            variable: One of `model`'s.

        Returns:
            The variable that holds every member's value of it.
        """
        return self._stacked[id(variable)]

    def in_turn(self, *, keep_changes: bool = False) -> Iterator[int]:
        """Give `model` the values of one member after another.

        Args:
            keep_changes: Afterwards, give each member what `model` had at the end of its turn.

        Returns:
            The members' positions.
        """
        stacks = [(v, np.array(self.stacked(v).numpy())) for v in self.model.variables]
        changing = stacks if keep_changes else []
        for member in range(self.count):
            for variable, stack in stacks:
                variable.assign(stack[member])
            yield member
            for variable, stack in changing:
                stack[member] = variable.numpy()
        for variable, stack in changing:
            self.stacked(variable).assign(stack)

    def outputs(self, predictor: Predictor, member: int, inputs: Inputs) -> np.ndarray:
        """Run one member's mean network, without moving any weights.

        Args:
            predictor: What `predictor` returned.
            member: Its position.
            inputs: Encoded examples.

        Returns:
            Its outputs.
        """
        self._one.index.assign(member)
        return predictor.outputs(inputs)

    def predictor(self, preprocessing: Preprocessing, engine: Devices) -> Predictor:
        """Make what `outputs` needs.

        Args:
            preprocessing: The stage's.
            engine: Where to run.

        Returns:
            A predictor with `model`'s shapes, which runs whichever member is chosen.
        """
        return Predictor(self.model, preprocessing, _RunningInstead(engine, self._one))

    def broadcast(self, variables: Iterable["keras.Variable"]) -> None:
        """Give every member the same values.

        Args:
            variables: Some of `model`'s, which have those values.
        """
        for variable in variables:
            self.stacked(variable).assign(np.stack([variable.numpy()] * self.count))


class _RunningInstead(Devices):
    def __init__(self, engine: Devices, layer: "keras.Layer") -> None:
        self._engine, self._layer = engine, layer
        self.placement, self.kinds = engine.placement, engine.kinds

    def shard(self, chunk: Chunk) -> Any:
        return self._engine.shard(chunk)

    def compile_prediction(self, model: Any, preprocessing: Preprocessing) -> PredictFunction:
        return self._engine.compile_prediction(self._layer, preprocessing)

"""What is predicted, and how it is scored."""

from typing import Literal

from kdrop.tasks._classification import Classification
from kdrop.tasks._metric import Metric, Scores
from kdrop.tasks._regression import Regression
from kdrop.tasks._task import Task

__all__ = ["Classification", "Metric", "Regression", "Scores", "Task", "TaskName"]

TaskName = Literal["classification", "regression"]
TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, Regression)}

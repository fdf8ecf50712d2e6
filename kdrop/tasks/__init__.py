"""What is predicted, and how it is scored."""

from kdrop.tasks._classification import Classification
from kdrop.tasks._guessing import TaskName, guess_task
from kdrop.tasks._metric import Metric, Outcome, Scores
from kdrop.tasks._regression import Regression
from kdrop.tasks._task import Task

__all__ = [
    "Classification",
    "Metric",
    "Outcome",
    "Regression",
    "Scores",
    "Task",
    "TaskName",
    "guess_task",
]

TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, Regression)}

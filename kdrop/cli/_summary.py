"""Results in words."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kdrop.runs._records import Result
    from kdrop.tasks import Scores, Task


def summarize_result(result: "Result", task: "Task") -> str:
    lines = [
        summarize_scores(split.capitalize(), scores, task)
        for split, scores in result.scores.items()
    ]
    if paper := result.paper:
        examples, metric = result.scores["test"]["examples"], task.metric(paper.score)
        figure = f"{metric.label} {metric.format(paper.value)}"
        if metric.name == "error_rate":
            figure = f"{round(paper.value * examples):,} errors ({metric.format(paper.value)})"
        lines.append(f"The paper: {figure}, {paper.setting}")
    if result.best_epoch:
        ending = "Stopped early" if result.stopped_early else "Ended"
        lines.append(f"{ending} after epoch {result.epochs}; kept epoch {result.best_epoch}.")
    if not result.learned:
        lines.append("This is no better than a constant guess: the model has not learned.")
    return "\n".join(lines)


def summarize_scores(name: str, scores: "Scores", task: "Task") -> str:
    """The primary score and the data set's own, and on a second line the others."""
    primary, *others = task.tracked_metrics()
    own = [task.metric(key) for key in scores if task.metric(key) not in task.metrics]
    first, second = (
        [f"{m.label} {m.format(scores[m.name])}" for m in metrics if m.name in scores]
        for metrics in (own, others)
    )
    constant = primary.format(scores[task.constant_metric.name])
    second.append(f"guessing {task.constant_guess} gives {primary.label} {constant}")
    return f"{name}: {'; '.join([task.describe_scores(scores), *first])}\n  {'; '.join(second)}"

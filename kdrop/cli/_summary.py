"""Results in words."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kdrop.runs._records import Result
    from kdrop.tasks import Scores, Task

_WIDTH = 94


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
    if rule := task.describe_answers():
        lines.append(rule)
    if result.best_epoch:
        ending = "Stopped early" if result.stopped_early else "Ended"
        lines.append(f"{ending} after epoch {result.epochs}; {result.describe_kept()}.")
    if not result.learned:
        lines.append("This is no better than a constant guess: the model has not learned.")
    return "\n".join(lines)


def summarize_scores(name: str, scores: "Scores", task: "Task") -> str:
    """The primary score and the data set's own, and below them the others."""
    primary, *others = (metric for metric in task.tracked_metrics() if not metric.of_uncertainty)
    own = [task.metric(key) for key in scores if "/" not in key]
    own = [metric for metric in own if metric not in task.metrics]
    first, second = (
        [f"{m.label} {m.format(scores[m.name])}" for m in metrics if m.name in scores]
        for metrics in (own, others)
    )
    constant = primary.format(scores[task.constant_metric.name])
    second.append(f"guessing {task.constant_guess} gives {primary.label} {constant}")
    lines = [f"{name}: {'; '.join([task.describe_scores(scores), *first])}", *_wrapped(second)]
    return "\n  ".join(lines)


def summarize_uncertainty(scores: "Scores", task: "Task", coverage: float | None) -> list[str]:
    from kdrop.tasks._conformal import DEFAULT_COVERAGE

    metrics = [metric for metric in task.metrics if metric.of_uncertainty and metric.name in scores]
    phrases = {
        metric.name: f"{metric.label} {metric.format(scores[metric.name])}" for metric in metrics
    }
    if "coverage" in phrases:
        phrases["coverage"] += f" where {100 * (coverage or DEFAULT_COVERAGE):g}% was asked"
    elif phrases:
        phrases["coverage"] = "no coverage, for too few examples were held out"
    return [f"  {line}" for line in _wrapped([*phrases.values()])] if phrases else []


def summarize_classes(scores: "Scores", task: "Task") -> list[str]:
    by_class = task.scores_by_class(scores)
    width = max(map(len, ["class", *by_class]))
    rows = [f"  {name:<{width}}  {p:>9.2%}  {r:>7.2%}" for name, (p, r) in by_class.items()]
    return [f"  {'class':<{width}}  precision   recall", *rows] if rows else []


def _wrapped(phrases: list[str]) -> list[str]:
    lines = [phrases[0]]
    for phrase in phrases[1:]:
        if len(lines[-1]) + len(phrase) > _WIDTH:
            lines.append(phrase)
        else:
            lines[-1] += f"; {phrase}"
    return lines

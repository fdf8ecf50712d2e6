"""A run in a few plain sentences."""

from pathlib import Path

from kdrop._base.text import counted, describe_note
from kdrop.runs._run import Run


def summarize(run: Run) -> list[str]:
    return [f"{_data(run)} {_model(run)}", _quality(run)]


def warnings_of(run: Run) -> list[str]:
    result, found = run.outcome, []
    if not result.learned:
        found.append("The model is no better than a constant guess: it has not learned.")
    if (examples := result.scores["test"]["examples"]) < 100:
        found.append(f"With only {counted(int(examples), 'test example')}, the scores are rough.")
    return found + [f"{describe_note(name, note)}." for name, note in result.data.items()]


def _data(run: Run) -> str:
    source, split = run.recipe.data, run.recipe.split
    name = path.name if isinstance(path := getattr(source, "path", None), Path) else source.name
    shape = "x".join(map(str, run.preprocessing.input_shape))
    columns = len(source.encoders(run.preprocessing.fitted))
    each = counted(columns, "column") if columns else f"{shape} inputs"
    rule = f", keeping each {split.group} on one side" if split.group else ""
    rule += f", the latest by {split.time}" if split.time else ""
    return (
        f"The data is {name}, with {each}, and the task is {run.task.describe()}. The model "
        f"learned from {run.outcome.train_examples:,} examples and was tested on "
        f"{run.outcome.scores['test']['examples']:,} others{rule}."
    )


def _model(run: Run) -> str:
    result = run.outcome
    kept = f", of which epoch {result.best_epoch} was kept" if result.best_epoch else ""
    size = f"{result.trainable_parameters:,} parameters"
    return f"It has {size}, and trained for {counted(result.epochs, 'epoch')}{kept}."


def _quality(run: Run) -> str:
    task, scores = run.task, run.outcome.scores["test"]
    metric = task.primary_metric
    own, constant = (metric.format(scores[m.name]) for m in (metric, task.constant_metric))
    others = [task.metric(name) for name in ("roc_auc", "r2") if name in scores]
    sentences = [
        f"Its test {metric.label} is {own}, where guessing {task.constant_guess} gives {constant}.",
        *(f"Its {other.label} is {other.format(scores[other.name])}." for other in others),
        task.describe_answers() or "",
    ]
    return " ".join(sentences).strip()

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
    if (examples := result.scores[result.main_split]["examples"]) < 100:
        found.append(f"With only {counted(int(examples), 'test example')}, the scores are rough.")
    return found + [f"{describe_note(name, note)}." for name, note in result.data.items()]


def _data(run: Run) -> str:
    source, split = run.recipe.data, run.recipe.split
    name = path.name if isinstance(path := getattr(source, "path", None), Path) else source.name
    shape = "x".join(map(str, run.preprocessing.input_shape))
    columns = len(source.encoders(run.preprocessing.fitted))
    each = counted(columns, "column") if columns else f"{shape} inputs"
    rule = f", keeping each {split.group} on one side" if split.group else ""
    latest = "those that began last" if split.group else "the latest"
    rule += f", {latest} by {split.time}" if split.time else ""
    tested = run.outcome.scores.get("test")
    rule = f" and was tested on {tested['examples']:,} others{rule}" if tested else ""
    return (
        f"The data is {name}, with {each}, and the task is {run.task.describe()}. The model "
        f"learned from {run.outcome.train_examples:,} examples{rule}."
    )


def _model(run: Run) -> str:
    result = run.outcome
    kept = f"; {result.describe_kept()}" if result.best_epoch else ""
    nets = f"is the average of {run.recipe.ensemble.folds} nets, " if run.recipe.ensemble else ""
    size = f"{result.trainable_parameters:,} parameters"
    return f"It {nets}has {size}, and trained for {counted(result.epochs, 'epoch')}{kept}."


def _quality(run: Run) -> str:
    task, scores = run.task, run.outcome.scores[split := run.outcome.main_split]
    metric = task.primary_metric
    own, constant = (metric.format(scores[m.name]) for m in (metric, task.constant_metric))
    others = [task.metric(name) for name in ("roc_auc", "r2") if name in scores]
    sentences = [
        f"Its {split} {metric.label} is {own}; guessing {task.constant_guess} gives {constant}.",
        *(f"Its {other.label} is {other.format(scores[other.name])}." for other in others),
        task.describe_answers() or "",
    ]
    if "coverage" in scores:
        kind = "sets of classes" if task.classes else "intervals"
        sentences.append(f"Its 90% {kind} hold the truth {scores['coverage']:.1%} of the time.")
    return " ".join(filter(None, sentences))

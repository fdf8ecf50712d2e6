"""Results in words."""

from collections.abc import Mapping
from typing import Any

_DESCRIBED = {"error_rate", "commonest_class_error_rate", "top5_error_rate"}


def summarize_result(result: Mapping[str, Any], classes: int) -> str:
    lines = [
        summarize_scores(name.capitalize(), _scores_of(name, result), classes)
        for name in ("validation", "test")
        if f"{name}_examples" in result
    ]
    if paper := result["paper"]:
        figure = f"{_in_words(paper['score'])} {paper['value']:.2%}"
        if paper["score"] == "error_rate":
            errors = round(paper["value"] * result["test_examples"])
            figure = f"{errors:,} errors ({paper['value']:.2%})"
        lines.append(f"The paper: {figure}, {paper['setting']}")
    if result["best_epoch"]:
        ending = "Stopped early" if result["stopped_early"] else "Ended"
        lines.append(f"{ending} after epoch {result['epochs']}; kept epoch {result['best_epoch']}.")
    if not result["learned"]:
        lines.append("This is no better than a constant guess: the model has not learned.")
    return "\n".join(lines)


def summarize_scores(name: str, scores: Mapping[str, Any], classes: int) -> str:
    if "rmse" in scores:
        return (
            f"{name}: RMSE {scores['rmse']:.5g} on {scores['examples']:,} examples\n"
            f"  mean absolute error {scores['mae']:.5g}; "
            f"guessing the mean gives RMSE {scores['constant_rmse']:.5g}"
        )
    rates = [key for key in scores if key.endswith("_rate") and key not in _DESCRIBED]
    rates += ["top5_error_rate"] * (classes >= 200)
    return (
        f"{name}: {scores['errors']:,} errors in {scores['examples']:,} "
        f"({scores['error_rate']:.2%})"
        + "".join(f"; {_in_words(key)} {scores[key]:.2%}" for key in rates)
        + f"\n  log loss {scores['log_loss']:.4f}; "
        f"balanced accuracy {scores['balanced_accuracy']:.2%}; "
        f"guessing the commonest class gives {scores['commonest_class_error_rate']:.2%} error"
    )


def _scores_of(split: str, result: Mapping[str, Any]) -> dict[str, Any]:
    prefix = f"{split}_"
    return {key.removeprefix(prefix): result[key] for key in result if key.startswith(prefix)}


def _in_words(key: str) -> str:
    return key.replace("top5", "top-5").replace("_", " ")

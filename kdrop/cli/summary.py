"""Results in words."""

from collections.abc import Mapping
from typing import Any


def summarize_result(result: Mapping[str, Any]) -> str:
    lines = [
        summarize_scores(name.capitalize(), _scores_of(name, result))
        for name in ("validation", "test")
        if f"{name}_examples" in result
    ]
    if paper := result["paper"]:
        rate = paper["test_error_rate"]
        errors = round(rate * result["test_examples"])
        lines.append(f"The paper: {errors:,} errors ({rate:.2%}), {paper['setting']}")
    if result["best_epoch"]:
        ending = "Stopped early" if result["stopped_early"] else "Ended"
        lines.append(f"{ending} after epoch {result['epochs']}; kept epoch {result['best_epoch']}.")
    if not result["learned"]:
        lines.append("This is no better than a constant guess: the model has not learned.")
    return "\n".join(lines)


def summarize_scores(name: str, scores: Mapping[str, Any]) -> str:
    if "rmse" in scores:
        return (
            f"{name}: RMSE {scores['rmse']:.5g} on {scores['examples']:,} examples\n"
            f"  mean absolute error {scores['mae']:.5g}; "
            f"guessing the mean gives RMSE {scores['constant_rmse']:.5g}"
        )
    return (
        f"{name}: {scores['errors']:,} errors in {scores['examples']:,} ({scores['error_rate']:.2%})\n"
        f"  log loss {scores['log_loss']:.4f}; balanced accuracy {scores['balanced_accuracy']:.2%}; "
        f"guessing the commonest class gives {scores['commonest_class_error_rate']:.2%} error"
    )


def _scores_of(split: str, result: Mapping[str, Any]) -> dict[str, Any]:
    prefix = f"{split}_"
    return {key.removeprefix(prefix): result[key] for key in result if key.startswith(prefix)}

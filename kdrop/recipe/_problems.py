"""pydantic's complaints, in a recipe's terms."""

from typing import Any

from pydantic import ValidationError

from kdrop._base.options import UnknownKey
from kdrop.errors import suggest


def worth_telling(error: ValidationError) -> list[Any]:
    """Leave out a missing key when a misspelling of it is reported."""
    problems = error.errors()
    meant = {
        (problem["loc"][:-1], suggest(str(problem["loc"][-1]), problem["input"].known))
        for problem in problems
        if isinstance(problem["input"], UnknownKey)
    }
    return [
        problem
        for problem in problems
        if problem["type"] != "missing"
        or (problem["loc"][:-1], f"; did you mean {problem['loc'][-1]!r}?") not in meant
    ]


def explain(problem: Any) -> str:
    given = problem["input"]
    if isinstance(given, UnknownKey):
        return "unknown key" + suggest(problem["loc"][-1], given.known)
    match problem["type"]:
        case "missing":
            return "this key is required"
        case "value_error":
            return str(problem["ctx"]["error"])
        case "model_type" if problem["loc"][-1:] == ("max_norm",):
            return f"say which bound this is: {{length: {given}}} or {{squared_length: {given}}}"
        case "model_type" | "dict_type":
            return f"expected a mapping of keys to values, not {given!r:.60}"
        case "tuple_type":
            return f"expected a list, not {given!r:.60}"
        case "string_type" | "path_type":
            return f"expected text, not {given!r:.60}; put it in quotes"
    return f"{problem['msg'].replace('Input should', 'must')}, not {given!r:.60}"

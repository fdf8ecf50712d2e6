"""Which features of a TFDS data set are the inputs and the label."""

from typing import Any, NamedTuple

from kdrop import backend
from kdrop.errors import DataError
from kdrop_plugins.datasets.tfds_access import import_tfds


class Keys(NamedTuple):
    """The features' names. Inputs that are several features have a name for each column."""

    inputs: str | dict[str, str]
    label: str


def find_keys(info: Any) -> Keys:
    """The data set's `supervised_keys`, less any third one, and the right way round."""
    if not info.supervised_keys:
        raise DataError(f"{info.name} does not name one feature as its label")
    first, second = info.supervised_keys[:2]
    kinds, features = import_tfds().features, info.features
    named = backend.tensorflow_for_data().nest.flatten([first, second])
    if missing := [key for key in named if key not in features]:
        raise DataError(f"{info.name} has no feature {missing[0]!r}, which it names as supervised")

    def is_class(key: Any) -> bool:
        return isinstance(key, str) and isinstance(features[key], kinds.ClassLabel)

    def is_single_value(key: Any) -> bool:
        return isinstance(key, str) and features[key].shape == ()

    def is_input_only(key: Any) -> bool:
        return not isinstance(key, str) or isinstance(
            features[key], kinds.Image | kinds.FeaturesDict
        )

    # Some, such as lfw and forest_fires, name the label first.
    class_first = is_class(first) and not is_single_value(second)
    if class_first or (is_single_value(first) and is_input_only(second)):
        first, second = second, first
    if is_input_only(second) or not isinstance(shape := features[second].shape, tuple):
        raise DataError(f"the label of {info.name}, {second!r}, is not a class or numbers")
    if None in shape:
        raise DataError(
            f"the label of {info.name}, {second!r}, varies in length; kdrop needs one class, or a "
            "fixed count of numbers, for each example"
        )
    if isinstance(first, str):
        return Keys(first, second)
    columns = first if isinstance(first, dict) else {str(key): key for key in first}
    if not all(map(is_single_value, columns.values())):
        raise DataError(f"{info.name} has several inputs, and not all are single values")
    return Keys(dict(sorted(columns.items())), second)

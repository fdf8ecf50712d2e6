import itertools
from types import SimpleNamespace

import pytest

from kdrop._base.patching import replaced


@pytest.mark.parametrize("order", [*itertools.permutations(range(3))])
def test_the_latest_replacement_holds_in_whatever_order_they_end(order):
    library = SimpleNamespace(value=-1)
    open_ones = {value: replaced(library, "value", value) for value in range(3)}
    for context in open_ones.values():
        context.__enter__()
    for value in order:
        open_ones.pop(value).__exit__(None, None, None)
        assert library.value == max(open_ones, default=-1)

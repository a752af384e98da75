"""Sum the partial results computed from separate partitions of rows."""

from typing import Any


def added[T](left: T, right: T) -> T:
    """Return `left` + `right`, adding dictionaries by key and tuples by index, recursively.

    None is the identity element.

    >>> added((1, {"a": 2}, None), (10, {"a": 20, "b": 5}, 7))
    (11, {'a': 22, 'b': 5}, 7)
    """
    left_value: Any = left
    right_value: Any = right
    if left_value is None or right_value is None:
        return right_value if left_value is None else left_value
    total: Any
    if isinstance(left_value, dict):
        total = {
            key: added(left_value.get(key), right_value.get(key))
            for key in left_value | right_value
        }
    elif isinstance(left_value, tuple):
        total = getattr(left_value, "_make", tuple)(
            map(added, left_value, right_value, strict=True)
        )
    else:
        total = left_value + right_value
    return total

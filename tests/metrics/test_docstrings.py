import doctest
import importlib
import pkgutil

from scorewatch import metrics


def test_the_examples_in_docstrings_hold():
    found = pkgutil.iter_modules(metrics.__path__, "scorewatch.metrics.")
    results = [doctest.testmod(importlib.import_module(module.name)) for module in found]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0

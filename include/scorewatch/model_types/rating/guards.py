"""Refuse grades that are listed backwards. They have no unit that a delivery could change."""

from functools import partial

from scorewatch.profiling.model_type_guards import Guards
from scorewatch.profiling.score_faults import find_direction_fault

GUARDS = Guards(partial(find_direction_fault, remedy="List 'score.grades' with the safest first"))

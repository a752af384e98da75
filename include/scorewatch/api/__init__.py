"""Compute Scorewatch's metrics on DataFrames, with the same code as the nightly run."""

from scorewatch.api.drift import psi as psi
from scorewatch.api.grades import migrations as migrations
from scorewatch.api.groups import fairness as fairness
from scorewatch.api.outcomes import calibration as calibration
from scorewatch.api.outcomes import classes as classes
from scorewatch.api.outcomes import confusion as confusion
from scorewatch.api.outcomes import gains as gains
from scorewatch.api.outcomes import performance as performance
from scorewatch.api.outcomes import precision_recall as precision_recall
from scorewatch.api.stored import read_history as read_history

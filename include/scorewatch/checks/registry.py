"""The list of check families. The pipeline knows them only through it."""

from scorewatch.checks.base import Check, Threshold
from scorewatch.checks.cohorts.early_warning import EarlyWarningCheck
from scorewatch.checks.cohorts.outcomes import OutcomeCheck
from scorewatch.checks.cohorts.performance import PerformanceCheck
from scorewatch.checks.cohorts.suites import rules_for
from scorewatch.checks.deliveries.decisions import DecisionCheck
from scorewatch.checks.deliveries.delivery import DeliveryCheck
from scorewatch.checks.external import CustomCheck, RunCheck
from scorewatch.checks.fairness import FairnessCheck
from scorewatch.checks.month_end import MonthEndCheck, watch_for
from scorewatch.checks.stability.change_points import ChangePointCheck
from scorewatch.checks.stability.drift import DriftCheck
from scorewatch.checks.stability.relationships import RelationshipCheck
from scorewatch.config.model import Model
from scorewatch.schemas.snapshot import Snapshot
from scorewatch.schemas.verdict import SuiteName

# The families that every model type has. Those of one record kind evaluate it in this order, and
# the model type's own families follow them.
CHECKS: tuple[Check, ...] = (
    DeliveryCheck(),
    ChangePointCheck(),
    DriftCheck(),
    RelationshipCheck(),
    DecisionCheck(),
    FairnessCheck(),
    OutcomeCheck(),
    EarlyWarningCheck(),
    CustomCheck(),
    RunCheck(),
)


def get_checks(model: Model) -> dict[SuiteName, Check]:
    """Return every family of the model's type by suite, enabled or not."""
    checks, rules = list(CHECKS), rules_for(model)
    if model.kind.has_month_ends:
        watch = watch_for(model)
        checks += [MonthEndCheck(definition, watch) for definition in watch.suites]
    checks += [PerformanceCheck(definition, rules.explainer) for definition in rules.suites]
    return {check.suite: check for check in checks}


def get_enabled_checks(model: Model, snapshot: Snapshot) -> list[Check]:
    """Return the families that evaluate this model's records, in the order of evaluation."""
    return [check for check in get_checks(model).values() if check.is_enabled(model, snapshot)]


def build_all_thresholds(model: Model, snapshot: Snapshot) -> dict[SuiteName, list[Threshold]]:
    """Return the thresholds of each enabled family that has any."""
    return {
        check.suite: thresholds
        for check in get_enabled_checks(model, snapshot)
        if (thresholds := check.build_thresholds(model, snapshot))
    }

"""Put the stored figures through the suites, then bring the alerts up to date."""

from scorewatch.checks.evaluator import Evaluator
from scorewatch.pipeline.alert_replay import close_abandoned_versions, replay_alerts
from scorewatch.pipeline.fairness import measure_fairness
from scorewatch.pipeline.night import Night
from scorewatch.pipeline.verdicts import evaluate_checks
from scorewatch.queries.reader import History
from scorewatch.queries.status import glance_at


def validate(night: Night) -> None:
    if night.history.frozen is None:
        return
    for each in (night, *night.predecessors()):
        night.progress("Validating", 0, 1)
        if each is not night:
            # A replaced version has no run of its own to move its clock on.
            each.version.updated(as_of=each.as_of, settings=each.version.settings)
        evaluator = Evaluator()
        measure_fairness(each)
        evaluate_checks(each, evaluator)
        if not each.is_old:
            replay_alerts(each, evaluator, is_replaced=each is not night)
    if not night.is_old:
        close_abandoned_versions(night)
    night.version.updated(glance=glance_at(History(night.version)).model_dump_json())

"""An alert that revision 2 kept on the leading group moves to the reference group."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing

from tests.store.release import RELEASED
from tests.support.lender import exported


def test_reference_alert_moves_to_the_reference_with_its_acknowledgement(home):
    shutil.copytree(RELEASED / "2-scorecard", home)
    (home / "scorewatch.db").write_bytes(gzip.decompress((home / "scorewatch.db.gz").read_bytes()))
    with closing(sqlite3.connect(home / "scorewatch.db")) as store, store:
        rows = store.execute("SELECT id, body FROM scorewatch_alerts WHERE resolved_on IS NULL")
        alerts = {alert_id: json.loads(body) for alert_id, body in rows}
        alert_id = next(key for key, alert in alerts.items() if alert.get("acknowledgement"))
        alerts[alert_id]["finding"] |= {
            "suite": "fairness",
            "subject": "sex",
            "segment": "sex=M",
            "metric": "reference_impact_ratio",
            "cause": "Adverse impact on sex=F, the reference",
        }
        update = "UPDATE scorewatch_alerts SET body = ? WHERE id = ?"
        store.execute(update, (json.dumps(alerts[alert_id]), alert_id))
    alert = exported(home / "loans.yaml", "alerts").set_index("id").loc[alert_id]
    assert (alert.segment, alert.metric, alert.state) == (
        "sex=F",
        "best_group_ratio",
        "acknowledged",
    )

"""The runbook of each DAG, shown in the Airflow UI to the on-call engineer."""

NIGHTLY = """
Counts the day's scores, measures stability and matured outcomes, judges them, and emails what
changed. **A green run means that the checks ran, not that the model is well:** a breached limit
is a green run with an email. The model's state is on the Scorewatch pages.

A red run means that the model was not fully checked. Its recipients have been told, unless
`notify` is red. The end of the failed task's log gives the cause.

| Red task | Meaning | What to do |
|---|---|---|
| `wait` | No delivery came by the deadline. The night went on without it. | See `count`. |
| `count` | A delivery is missing or unreadable. | Ask the feed's owner. The next run retries. |
| `count_share` | Part of a large delivery failed twice. | See `add_up`, which took it over. |
| `add_up` | As `count`, for a large delivery. | As for `count`. |
| `stability`, `validate` | The store failed, or the task crashed. | Fix it and clear the task. |
| `performance` | The outcomes or the ledger cannot be read. | Fix it and clear the task. |
| `notify` | Mail, a channel or the store failed. | **Tell the model's owners.** Then clear it. |

Running a night again is safe, and sends no email twice. To run other days, trigger the DAG with
`date`, and with `from` for a range.
"""

MONTHLY = """
Emails the review pack of the last whole month. Trigger it with `period` for another month or a
quarter. It is skipped for a period before monitoring began.

A red run means that the pack was not sent; nightly monitoring goes on. The end of the log gives
the cause. Fix it and clear the task.
"""

COMMITTEE = """
Emails the committee pack of the last whole quarter: every model's state and incidents. Trigger it
with `period` for another quarter or a month. Each period's pack is sent once.

It goes to `SCOREWATCH_COMMITTEE_TO`, or else to those who are in every model's `alerts.to`. It is
skipped if that is nobody, and for a period before monitoring began.

A red run means that the pack was not sent; nightly monitoring goes on. The end of the log gives
the cause. Fix it and clear the task.
"""

BROKEN = """
**A model is not being monitored,** because its model file is wrong or shares its `name` with
another. This DAG stands in for the model's own. It fails once a day, and emails the model's
recipients if any can be found.

The end of the log names the file, the key and the fault. Once `scorewatch check` accepts the
file, this DAG goes away, and the model's next night counts the days that were missed.
"""

"""PagerDuty's Events API, emulated on the loopback web server."""

import json

PATH = "/v2/enqueue"
MAX_SUMMARY_LENGTH = 1024


class PagerDuty:
    """Replays the accepted events by PagerDuty's rules. The channel's URL is in `PAGERDUTY`."""

    def __init__(self, web, monkeypatch):
        from apprise.plugins.pagerduty import PAGERDUTY_API_LOOKUP

        self._web = web
        for region in PAGERDUTY_API_LOOKUP:
            monkeypatch.setitem(PAGERDUTY_API_LOOKUP, region, f"http://{web.address}{PATH}")
        monkeypatch.setenv("PAGERDUTY", "pagerduty://integration@key")
        web.validators[PATH] = lambda body: (
            len(json.loads(body).get("payload", {}).get("summary", "")) <= MAX_SUMMARY_LENGTH
        )

    @property
    def events(self):
        return self._web.posts(PATH)

    @property
    def pages(self):
        """Return the triggers that paged someone: those whose key was not open."""
        return self._replay_events()[0]

    @property
    def open_keys(self):
        return self._replay_events()[1]

    def _replay_events(self):
        pages, open_keys = [], set()
        for event in self.events:
            if event["event_action"] == "resolve":
                open_keys.discard(event["dedup_key"])
            elif event["dedup_key"] not in open_keys:
                open_keys.add(event["dedup_key"])
                pages.append(event)
        return pages, open_keys

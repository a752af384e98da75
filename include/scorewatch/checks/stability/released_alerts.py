"""Hand the stored `stability` alerts that are about a single delivery over to change points.

Up to store revision 2, that kind also covered sudden changes and faults in a feed.
"""

from scorewatch.schemas.verdict import Finding


def is_successor(finding: Finding, stored: Finding) -> bool:
    """Return True if `finding` is a change point that the `stored` finding has already reported."""
    is_of_a_delivery = stored.period.grain == "day" or stored.action == "fix_data"
    return (
        (stored.kind, finding.kind) == ("stability", "change_point")
        and is_of_a_delivery
        and (stored.segment, stored.subject) == (finding.segment, finding.subject)
        and (finding.onset or finding.period.first) <= stored.period.last
    )

-- Select the outcome status (fate) and value of each account in a monthly cohort,
-- where outcomes are dated statuses or events.
--
--   accounts  one row for each account: id, scored_on, booked, score, ...
--   windows   for each scoring day: cure_period_from, opens_on, closes_on, first_snapshot_by,
--             closes_sooner_on, last_status_from
--   earlier   outcome rows up to the month's end: id, day, fate, value, cash
--   outcomes  outcome rows from the month's start
--   conflicts the accounts and days on which two files disagree: id, day
--
-- The value of a row is 1 for bad and 0 for good. Names in braces are constants.

WITH bad_before AS (
    SELECT a.id, w.opens_on, max(e.day) AS day
    FROM earlier e
    JOIN accounts a ON a.id = e.id
    JOIN windows w ON w.scored_on = a.scored_on
    WHERE e.value > 0 AND e.day >= w.cure_period_from AND e.day < w.opens_on
    GROUP BY a.id, w.opens_on
),

cured AS (
    SELECT DISTINCT b.id
    FROM earlier e
    JOIN bad_before b ON b.id = e.id
    WHERE e.day > b.day AND e.day < b.opens_on
),

-- Where reporting dates vary by account: accounts whose snapshot for the month follows the score.
closing_sooner AS (
    SELECT DISTINCT a.id
    FROM earlier e
    JOIN accounts a ON a.id = e.id
    JOIN windows w ON w.scored_on = a.scored_on
    WHERE {has_own_days} AND e.day > a.scored_on AND e.day <= w.first_snapshot_by
),

followed AS (
    SELECT
        a.*,
        w.opens_on,
        w.last_status_from,
        CASE WHEN s.id IS NULL THEN w.closes_on ELSE w.closes_sooner_on END AS closes_on
    FROM accounts a
    JOIN windows w ON w.scored_on = a.scored_on
    LEFT JOIN closing_sooner s ON s.id = a.id
),

within_window AS (
    SELECT
        o.id,
        max(o.fate) AS fate,
        max(o.value) AS value,
        min(CASE WHEN o.value > 0 THEN o.day END) AS outcome_on,
        max(o.day) AS last_seen_on,
        round(sum(o.cash), 8) AS cash,
        -- A bit for each month in which the account was reported.
        bit_or(CAST(1 AS BIGINT) << greatest(o.month - {first_month}, 0)) AS months_seen
    FROM outcomes o
    JOIN followed f ON f.id = o.id
    WHERE o.day BETWEEN f.opens_on AND f.closes_on
    GROUP BY o.id
),

-- Two files disagree on a day in the window, or on the last day before it.
disputed AS (
    SELECT DISTINCT c.id
    FROM conflicts c
    JOIN followed f ON f.id = c.id
    ANTI JOIN earlier e ON e.id = c.id AND e.day > c.day AND e.day < f.opens_on
    WHERE {has_overlap} AND c.day <= f.closes_on
)

SELECT
    f.*,
    CAST(CASE
        WHEN NOT f.booked THEN {declined}
        WHEN {is_in_default} THEN {already_bad}
        WHEN f.id IS NULL OR d.id IS NOT NULL THEN {unknown}
        WHEN b.id IS NOT NULL AND c.id IS NULL THEN {already_bad}
        WHEN o.value > 0 THEN {known}
        ELSE coalesce(o.fate, {without_rows})
    END AS TINYINT) AS fate,
    coalesce(o.value, 0) AS value,
    o.outcome_on,
    coalesce(o.last_seen_on < f.last_status_from, false) AS stops_early,
    coalesce(o.cash, 0) AS cash,
    coalesce(o.months_seen, 0) AS months_seen,
    d.id IS NOT NULL AS is_disputed,
    o.id IS NOT NULL OR b.id IS NOT NULL AS is_matched
FROM followed f
LEFT JOIN within_window o ON o.id = f.id
LEFT JOIN bad_before b ON b.id = f.id
LEFT JOIN cured c ON c.id = f.id
LEFT JOIN disputed d ON d.id = f.id

-- Select the outcome status (fate) and value of each account in a monthly cohort,
-- where each account has one final outcome.
--
--   accounts  one row for each account: id, scored_on, booked, score, ...
--   outcomes  the latest row of each account, excluding rows of its other scores (rescored.py):
--             id, fate, value, and optionally day, cash and is_disputed
--
-- Names in braces are constants, or the columns that this feed has: each one slows the join.

SELECT
    a.*,
    CAST(CASE
        WHEN NOT a.booked THEN {declined}
        WHEN {is_in_default} THEN {already_bad}
        WHEN {is_unusable} THEN {unknown}
        ELSE o.fate
    END AS TINYINT) AS fate,
    coalesce(o.value, 0) AS value,
    {carried}
FROM accounts a
LEFT JOIN outcomes o ON o.id = a.id

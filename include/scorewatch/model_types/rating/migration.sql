-- Count the accounts of earlier months by their opening and closing grades.
--
--   closing   one row for each account of the closing month: id, grade
--   opening   the same for each opening month, with the horizon in `months`
--   defaults  one row for each horizon and account that had a default grade after the opening
--             month: months, id, grade
--
-- Default is absorbing: an account that was in default stays there, even if it cures or leaves.
-- Names in braces are constants.

SELECT
    o.months, {segments}
    o.grade AS from_grade,
    CASE
        WHEN c.grade BETWEEN {first_default} AND {last_default} THEN c.grade
        WHEN d.grade IS NOT NULL THEN d.grade
        WHEN o.grade BETWEEN {first_default} AND {last_default} THEN o.grade
        ELSE coalesce(c.grade, {left})
    END AS to_grade,
    count(*) AS accounts,
    count(*) - count(c.id) AS exits
FROM opening o
LEFT JOIN closing c ON c.id = o.id
LEFT JOIN defaults d ON d.id = o.id AND d.months = o.months
WHERE o.id IS NOT NULL
GROUP BY ALL

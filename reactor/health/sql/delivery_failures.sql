-- Messages that did not reach their recipient, by recipient and reason.
WITH failures AS (
    SELECT number, state, opened_at, record ->> '$.about' AS recipient
    FROM store.obligations WHERE kind = 'reconciliation'
), causes AS (
    -- The obligation's own reason changes when it ends; its first step keeps the cause.
    SELECT obligation AS number, arg_min(reason, steps.number) AS reason,
        arg_min(rule, steps.number) AS rule
    FROM store.steps AS steps WHERE kind = 'reconciliation' GROUP BY obligation
)
SELECT
    recipient, reason,
    count(*) AS failures,
    count(*) FILTER (state NOT IN ('completed', 'suppressed')) AS open,
    max(opened_at) AS last_at
FROM failures JOIN causes USING (number)
WHERE rule <> 'delegated_here'
GROUP BY recipient, reason
ORDER BY open DESC, failures DESC, recipient, reason

-- The edges that some added months add or remove. Only a source with a new match can have either.
WITH marked_matches AS NOT MATERIALIZED (
    SELECT *, month IN [{added_months}]::VARCHAR[] OR dep_month IN [{added_months}]::VARCHAR[]
        AS is_new
    FROM {matches}
),
affected_matches AS MATERIALIZED (
    FROM marked_matches WHERE src_id IN (SELECT src_id FROM marked_matches WHERE is_new)
),
edges_before AS MATERIALIZED ({edges_before}),
edges_after AS MATERIALIZED ({edges_after})
SELECT *, false AS is_removed FROM (FROM edges_after EXCEPT FROM edges_before)
UNION ALL
SELECT *, true FROM (FROM edges_before EXCEPT FROM edges_after)

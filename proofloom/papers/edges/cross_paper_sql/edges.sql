-- Keeps each citation's best match, with ties broken by id, and merges the rules of each edge.
WITH edges AS MATERIALIZED (
    SELECT src_id, dep_id, dep_paper_id, bit_or(1::BIGINT << list_position([{rules}], rule)) AS mask
    FROM (
        FROM {matches}
        QUALIFY row_number() OVER (
            PARTITION BY citation, src_id ORDER BY score DESC, dep_paper_id, dep_id
        ) = 1
    )
    GROUP BY ALL
),
-- List aggregates are slow, so they are computed once for each set of rules.
rule_sets AS (
    SELECT mask, list_sort(list(DISTINCT [{extractors}][position])) AS methods,
        list_sort(list([{rules}][position])) AS rules
    FROM (SELECT DISTINCT mask FROM edges), range(63) AS bits(position)
    WHERE (mask >> position) & 1 = 1 GROUP BY mask
)
SELECT src_id, dep_id, dep_paper_id, methods, rules FROM edges JOIN rule_sets USING (mask)

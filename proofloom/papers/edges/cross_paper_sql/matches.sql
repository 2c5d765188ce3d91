-- Matches the citations of some months with the papers of others and, given a locator, with their
-- statements. No condition may depend on a third paper, since the rows are cached by month pair.
-- Each table is read once, since opening hundreds of files dominates a small update.
WITH targets AS MATERIALIZED (
    SELECT paper_id AS dep_paper_id, "partition" AS dep_month, arxiv_id, title, authors, main_file
    FROM papers
),
similar_titles AS (
    SELECT DISTINCT cited_title, target_title, word_count, similarity FROM {candidates}
),
title_matches AS MATERIALIZED (
    SELECT cited_title, word_count, similarity, dep_paper_id, dep_month, arxiv_id,
        list_filter(
            list_transform(authors, lambda name: string_split(normalize_title(name), ' ')[-1]),
            lambda name: name <> ''
        ) AS surnames
    FROM similar_titles JOIN targets ON title = target_title
),
citing AS MATERIALIZED (
    SELECT *, "partition" AS month, hash(rule, key, label, locator_kind, locator_ref) AS citation
    FROM citations
    WHERE label IS NOT NULL OR arxiv_id IN (SELECT arxiv_id FROM targets)
        OR title IN (SELECT cited_title FROM title_matches)
),
paper_matches AS MATERIALIZED (
    SELECT month, dep_month, src_id, rule, dep_paper_id, citation, locator_kind, locator_ref,
        2 AS score
    FROM citing JOIN targets USING (arxiv_id) WHERE label IS NULL AND dep_paper_id <> paper_id
    UNION ALL
    SELECT month, dep_month, src_id, rule, dep_paper_id, citation, locator_kind, locator_ref,
        similarity
    FROM citing JOIN title_matches ON title = cited_title
    WHERE label IS NULL AND dep_paper_id <> paper_id
        AND (citing.arxiv_id IS NULL OR title_matches.arxiv_id IS NULL) AND CASE
            -- Without authors to compare (a dash denotes those of the previous entry), a short
            -- title such as "Set theory" is ambiguous.
            WHEN len(surnames) = 0 OR starts_with(entry, '—')
                THEN similarity >= 0.96 AND word_count >= 4
            ELSE list_has_any(surnames, string_split(normalize_title(entry), ' '))
        END
),
external_references AS MATERIALIZED (
    SELECT month, dep_month, src_id, rule, dep_paper_id, citation, label
    FROM citing JOIN targets ON key = parse_filename(main_file, true)
    WHERE label IS NOT NULL AND dep_paper_id <> paper_id
),
target_statements AS MATERIALIZED (
    SELECT paper_id AS dep_paper_id, "partition" AS dep_month, id, kind, ref, ref_uncertainty,
        labels, proof_labels
    FROM statements
    WHERE paper_id IN (
        SELECT dep_paper_id FROM paper_matches WHERE locator_ref IS NOT NULL
        UNION SELECT dep_paper_id FROM external_references
    )
),
-- A locator that matches several statements, one of another kind or one whose number is
-- uncertain resolves to the paper only.
located AS (
    SELECT dep_month, dep_paper_id, locator_kind, locator_ref, min(id) AS dep_id
    FROM (
        SELECT DISTINCT dep_month, dep_paper_id, locator_kind, locator_ref
        FROM paper_matches WHERE locator_ref IS NOT NULL
    )
    JOIN target_statements USING (dep_month, dep_paper_id)
    WHERE ref = locator_ref AND coalesce(locator_kind, kind) = kind
    GROUP BY ALL HAVING count(*) = 1 AND count(ref_uncertainty) = 0
)
SELECT month, m.dep_month, src_id, rule, m.dep_paper_id, dep_id, citation, score
FROM paper_matches AS m LEFT JOIN located
    ON m.dep_month = located.dep_month AND m.dep_paper_id = located.dep_paper_id
    AND m.locator_ref = located.locator_ref
    AND m.locator_kind IS NOT DISTINCT FROM located.locator_kind
UNION ALL
SELECT month, dep_month, src_id, rule, dep_paper_id, id, citation, 2
FROM external_references JOIN target_statements AS s USING (dep_month, dep_paper_id)
WHERE list_contains(s.labels || s.proof_labels, external_references.label)

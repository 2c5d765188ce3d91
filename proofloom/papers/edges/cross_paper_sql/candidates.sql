-- The pairs of a citing and a cited month that may have a match, with their similar titles. The
-- titles are null for a pair that shares an arXiv id or a file name.
WITH all_blocks AS NOT MATERIALIZED (
    SELECT month, is_cited, title, length, signature,
        unnest(list_blocking_keys(word1, word2, word3, word4, word5)) AS block
    FROM {titles}
    SEMI JOIN (
        SELECT true AS is_cited, unnest([{citing_months}]) AS month
        UNION ALL SELECT false, unnest([{cited_months}])
    ) USING (is_cited, month)
),
-- The optimiser cannot estimate either side's size, so the smaller one filters the larger first.
-- `coalesce` keeps this a mark join, whose hash table is always built on the subquery.
small_side AS MATERIALIZED (FROM all_blocks WHERE is_cited = {has_few_citations}),
large_side AS MATERIALIZED (
    FROM all_blocks WHERE is_cited <> {has_few_citations}
        AND coalesce(block IN (SELECT block FROM small_side), false)
),
blocks AS NOT MATERIALIZED (FROM small_side UNION ALL FROM large_side),
candidates AS MATERIALIZED (
    SELECT DISTINCT cited.month, target.month AS dep_month,
        cited.title AS cited_title, target.title AS target_title
    FROM (FROM blocks WHERE is_cited) AS cited
    JOIN (FROM blocks WHERE NOT is_cited) AS target USING (block)
    WHERE block <> 0 AND abs(cited.length - target.length) <= 0.1 * cited.length
        AND bit_count(xor(cited.signature, target.signature)) <= 6
),
similar_titles AS MATERIALIZED (
    SELECT cited_title, target_title, len(string_split(target, ' ')) AS word_count,
        CASE
            WHEN cited = target THEN 1
            WHEN extract_numerals(cited) = extract_numerals(target)
                THEN 1 - levenshtein(cited, target) / greatest(strlen(cited), strlen(target))
        END AS similarity
    FROM (
        SELECT *, normalize_title(cited_title) AS cited, normalize_title(target_title) AS target
        FROM (SELECT DISTINCT cited_title, target_title FROM candidates)
    )
)
SELECT month, dep_month, cited_title, target_title, word_count, similarity
FROM candidates JOIN similar_titles USING (cited_title, target_title) WHERE similarity >= 0.9
UNION ALL BY NAME FROM candidates WHERE cited_title IS NULL

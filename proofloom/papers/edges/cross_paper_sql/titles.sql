-- The titles that each month has or cites, with the features that select candidate pairs:
-- `signature` has a bit for each word, and `word1` to `word5` hash the longest words (0 if absent).
-- An arXiv id or a file name has a row with a null title and its hash, which matches only its equal.
WITH normalized AS (
    SELECT *, normalize_title(title) AS words
    FROM (
        SELECT DISTINCT "partition" AS month, false AS is_cited, title
        FROM papers
        UNION ALL
        SELECT DISTINCT "partition", true, title
        FROM citations WHERE label IS NULL
    )
),
hashed AS (
    SELECT *, list_reverse_sort(list_distinct(list_transform(
        string_split(words, ' '), lambda word: (length(word) << 32) + (hash(word) >> 32)::BIGINT
    ))) AS hashes
    FROM normalized WHERE words <> ''
),
identifiers AS (
    SELECT "partition" AS month, false AS is_cited,
        unnest([arxiv_id, parse_filename(main_file, true)]) AS identifier
    FROM papers
    UNION SELECT "partition", true, if(label IS NULL, arxiv_id, key) FROM citations
)
SELECT month, is_cited, title, length(words) AS length,
    list_bit_or(list_transform(hashes, lambda value: 1::UBIGINT << (value & 63)::UBIGINT))
        AS signature,
    coalesce(hashes[1] & 4294967295, 0) AS word1, coalesce(hashes[2] & 4294967295, 0) AS word2,
    coalesce(hashes[3] & 4294967295, 0) AS word3, coalesce(hashes[4] & 4294967295, 0) AS word4,
    coalesce(hashes[5] & 4294967295, 0) AS word5
FROM hashed
UNION ALL
SELECT month, is_cited, NULL, 0, 0::UBIGINT, ((hash(identifier) >> 32) | 1)::BIGINT, 0, 0, 0, 0
FROM identifiers WHERE identifier IS NOT NULL

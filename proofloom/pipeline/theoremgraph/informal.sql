-- Sorts the informal tables by month, so that each month can be processed separately.
CREATE MACRO list_of(text) AS
    coalesce(try_cast(text AS VARCHAR[]), string_split_regex(trim(text, '{}'), '\s*,\s*'), []);

-- The release lists papers that have no statement and that nothing cites.
CREATE VIEW listed AS
    SELECT *, rowid AS row_index FROM paper_arxiv
    UNION ALL BY NAME SELECT *, -1 - rowid AS row_index FROM paper_lean_community;

CREATE TABLE paper_ids AS
    WITH referenced AS MATERIALIZED (
        SELECT paper_id AS key, row_index, arxiv_id, repo_slug, title, updated_at FROM listed
        WHERE paper_id IN (
            SELECT paper_id FROM statement_informal UNION SELECT cite_id FROM informal_dependency
        )
        QUALIFY row_number() OVER (PARTITION BY paper_id ORDER BY row_index) = 1
    ), named AS MATERIALIZED (
        SELECT key, row_index, updated_at, canonical_id(arxiv_id) AS on_arxiv,
            coalesce(on_arxiv, repo_slug, arxiv_id, 'paper-' || hex(key)[-8:]) AS name
        FROM referenced
    )
    SELECT key, row_index, on_arxiv AS arxiv_id,
        name || if(row_number() OVER (PARTITION BY name ORDER BY key) > 1, '-' || hex(key)[-6:], '')
            AS paper_id,
        greatest(getvariable('first_month'), least(getvariable('last_month'), coalesce(
            month_of(on_arxiv), strftime(try_cast(updated_at[:10] AS DATE), '%Y-%m'), ''
        ))) AS month
    FROM named;

CREATE TABLE papers AS
    SELECT p.paper_id, month, regexp_replace(title, '\s+', ' ', 'g') AS title, p.arxiv_id, abstract,
        list_of(authors) AS authors, list_of(categories) AS categories, license,
        coalesce('https://arxiv.org/abs/' || p.arxiv_id, url) AS url
    FROM listed JOIN paper_ids AS p USING (row_index) ORDER BY month;

CREATE TABLE statements AS
    SELECT s.* EXCLUDE (paper_id), p.paper_id, month, reason AS ref_uncertainty
    FROM statement_informal AS s JOIN paper_ids AS p ON p.key = s.paper_id
    LEFT JOIN (
        SELECT statement_id, min(ref_uncertainty) AS reason FROM ref_uncertainty GROUP BY ALL
    ) USING (statement_id)
    WHERE statement_id IS NOT NULL ORDER BY month;

DROP TABLE statement_informal;

-- A model-free slogan is skipped, and regenerated from its statement.
CREATE VIEW usable_slogans AS
    SELECT statement_id, slogan, prompt_name FROM slogan
    WHERE slogan IS NOT NULL AND model_name IS NOT NULL
        AND try_cast(insufficient_context AS BOOLEAN) IS NOT true;

CREATE TABLE slogans AS
    SELECT statement_id, slogan, prompt_name, month
    FROM usable_slogans JOIN statements USING (statement_id)
    ORDER BY month;

CREATE TABLE statement_ids (key UHUGEINT, id VARCHAR, paper_id VARCHAR, month VARCHAR);

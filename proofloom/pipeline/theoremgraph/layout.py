"""The columns of the CSV files. Ids are UUIDs; lists and booleans are Python literals."""

from typing import NamedTuple


class CsvLayout(NamedTuple):
    header: str
    required: str
    """The columns that an import requires."""
    optional: str = ""
    """The other columns that an import reads."""


_PAPER_COLUMNS = "paper_id kind source title authors url categories updated_at"
_STATEMENT_COLUMNS = "statement_id paper_id formality kind body proof"

CSV_LAYOUTS = {
    "paper_arxiv": CsvLayout(
        f"{_PAPER_COLUMNS} arxiv_id journal_ref doi license abstract citation_count reference_ids",
        "paper_id arxiv_id",
        "title authors categories updated_at license abstract",
    ),
    "paper_lean_community": CsvLayout(
        f"{_PAPER_COLUMNS} repo_slug branch src_path",
        "paper_id",
        "title authors url categories updated_at repo_slug",
    ),
    "paper_lean_repo": CsvLayout(
        f"{_PAPER_COLUMNS} repo_slug repo_url lean_toolchain mathlib_rev git_commit",
        "paper_id",
        "repo_slug",
    ),
    "statement_informal": CsvLayout(
        f"{_STATEMENT_COLUMNS} ordinal ref label lean note pre_context post_context",
        "statement_id paper_id kind body",
        "proof ordinal ref label lean note pre_context post_context",
    ),
    "statement_formal": CsvLayout(
        f"{_STATEMENT_COLUMNS} file_path decl_name module docstring is_instance",
        "statement_id kind decl_name module",
        "paper_id body docstring is_instance",
    ),
    "informal_dependency": CsvLayout(
        "src_id location cite_id cite_key dep_id dep_key dep_name methods",
        "src_id dep_id methods",
        "cite_id",
    ),
    "formal_dependency": CsvLayout(
        "src_id dep_id edge_type tactic_context position binder role via_proj",
        "src_id dep_id edge_type",
        "position",
    ),
    "slogan": CsvLayout(
        "slogan_id statement_id prompt_name model_name slogan insufficient_context in_tokens "
        "out_tokens",
        "statement_id slogan model_name",
        "prompt_name insufficient_context",
    ),
    # The only file that is not TheoremGraph's, whose tables have no column for this.
    "ref_uncertainty": CsvLayout("statement_id ref_uncertainty", "statement_id ref_uncertainty"),
}

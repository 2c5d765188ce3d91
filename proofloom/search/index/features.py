"""Query-independent ranking features of an entry."""

import math
import re
from typing import NamedTuple

from proofloom.search.index.fields import CONCEPT_KINDS, TYPE_KINDS, FieldTerms
from proofloom.search.row import Row

_PENALIZED_FLAGS = frozenset({"deprecated", "private", "tactic"})
#: Matches a docstring with a result's name in bold, or with a theorem number.
_NAMED_RESULT = re.compile(
    r"\*\*\w|\b(?:Theorem|Lemma|Proposition|Corollary|Definition|Claim) \w?\.?\d"
)
#: Matches the names of unfolding lemmas and auxiliary steps.
_AUXILIARY_NAME = re.compile(
    r"(?:^|_)(?:apply|def|coe|val|mk|app|obj|assoc_apply|to[A-Z]\w*)$|^coe_|[aA]ux"
)
_METAPROGRAM = re.compile(r"\b(?:Lean|Tactic|Meta|Qq)\.")


class EntryFeatures(NamedTuple):
    """The field names are signal names in `retrieval/weights.toml`."""

    is_type: float
    is_definition: float
    is_instance: float
    documented: float
    named: float
    routine: float
    primed: float
    obscure: float
    title_length: float
    namespace_length: float
    claim_length: float
    uses: float
    alias: float
    metaprogram: float
    namesake: float
    """The fraction of the title's terms that occur in the module name."""
    children: float
    """The number of declarations whose namespace is the entry's name."""
    at_home: float
    """Whether the entry mentions another entry of the same module or paper."""
    text_length: float
    prose_length: float


def compute_features(
    entry: Row, fields: FieldTerms, child_count: int, has_local_mention: bool
) -> EntryFeatures:
    kind, title, prose = entry["kind"], entry["name"].rpartition(".")[2], entry["prose"] or ""
    is_alias = prose.startswith("**Alias**")
    return EntryFeatures(
        kind in TYPE_KINDS,
        kind in CONCEPT_KINDS and kind not in TYPE_KINDS,
        kind == "instance",
        bool(fields.summary),
        not is_alias and bool(_NAMED_RESULT.search(prose)),
        bool(_AUXILIARY_NAME.search(title)),
        title.endswith("'"),
        not _PENALIZED_FLAGS.isdisjoint(entry["flags"]),
        _log_scale(len(fields.title), 10),
        _log_scale(len(fields.namespace), 10),
        _log_scale(len(fields.claim), 40),
        _log_scale(entry["uses"], 1000),
        is_alias,
        bool(_METAPROGRAM.search(f"{entry['source']} {entry['text']}")),
        sum(term in fields.place for term in fields.title) / max(len(fields.title), 1),
        _log_scale(child_count, 300),
        has_local_mention,
        _log_scale(len(entry["text"]) // 20, 50),
        _log_scale(len(prose) // 20, 50),
    )


def _log_scale(count: int, max_count: int) -> float:
    return math.log1p(min(count, max_count)) / math.log1p(max_count)

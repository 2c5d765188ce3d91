"""Detection of project lemmas that an imported dependency already proves."""

import logging
from collections.abc import Collection, Iterator, Sequence

from proofloom.audit.findings import Finding
from proofloom.audit.graphs import Blueprint
from proofloom.core.errors import LeanRequestError
from proofloom.core.progress import track_progress
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module
from proofloom.lean_env.proof_session import TrialRequest
from proofloom.lean_env.records import Proof

logger = logging.getLogger(__name__)

MAX_LEMMA_COUNT = 5
MAX_TRIAL_HEARTBEATS = 40_000
#: A lemma that matches fewer of a goal's constants is a general principle, such as reflexivity.
MIN_OVERLAP = 2


def find_upstream_duplicates(
    blueprint: Blueprint, pool: LeanPool, modules: Sequence[Module]
) -> Iterator[Finding]:
    """Yield each theorem of `modules` that one lemma of a dependency proves."""
    graph = blueprint.graph
    # A statement about the project's own definitions cannot be upstream.
    eligible = {
        name: row["module"]
        for name, row in graph.declarations.items()
        if row["kind"] == "theorem" and not row["is_deprecated"]
        if graph.signature_references[name].isdisjoint(graph.declarations)
    }
    own_modules, eligible_modules = {"", *(m.name for m in modules)}, set(eligible.values())

    def check_module(module: Module) -> list[Finding]:
        findings = []
        for proof in (p for p in pool.proofs(module) if eligible.get(p.name) == module.name):
            signature = graph.declarations[proof.name]["signature"] or ""
            is_closed = signature.startswith(":") and "∀" not in signature
            try:
                lemma = _find_proving_lemma(pool, module, proof, own_modules, is_closed)
            except LeanRequestError as error:
                logger.warning(f"{proof.name} was not compared with the dependencies: {error}")
                continue
            if lemma:
                label = min(blueprint.labels_by_node.get(proof.name, ()), default=None)
                message = f"{proof.name} in {module.path} is proved by the upstream {lemma} alone."
                findings.append(Finding("upstream_duplicate", label, proof.name, lemma, message))
        return findings

    selected = [module for module in modules if module.name in eligible_modules]
    results = pool.map(check_module, selected)
    for findings in track_progress(results, "Comparing modules with dependencies", len(selected)):
        yield from findings


def _find_proving_lemma(
    pool: LeanPool, module: Module, proof: Proof, own_modules: Collection[str], is_closed: bool
) -> str | None:
    header = proof.text.encode()[: proof.body.start - proof.span.start].decode()
    header += " := by " if proof.form in ("arms", "where") else " by "
    with pool.open_session(module, proof.span) as session:
        _, matches = session.find_lemma_matches(TrialRequest(f"{header}fail"))
        lemmas = [
            match.lemma
            for match in sorted(matches, key=lambda m: (m.unresolved_count, -m.overlap))
            if match.usage == "apply" and match.overlap >= MIN_OVERLAP
            if match.lemma.module not in own_modules and not match.lemma.deprecated
            # A statement without variables is an example of a general lemma, and not a copy.
            if not (is_closed and match.lemma.binders)
        ]
        for lemma in lemmas[:MAX_LEMMA_COUNT]:
            tactic = f"with_reducible (apply {lemma.spelling} <;> assumption)"
            requests = [TrialRequest(f"{header}{prefix}{tactic}") for prefix in ("", "intros; ")]
            if any(
                t.kind == "accepted" for t in session.run_trials(requests, MAX_TRIAL_HEARTBEATS)
            ):
                return lemma.name
    return None

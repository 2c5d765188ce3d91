r"""Look-ups of `\lean` names in the project's whole environment, and suggestions for them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from rapidfuzz import fuzz

from proofloom.audit.findings import Finding
from proofloom.audit.graphs import Blueprint
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module
from proofloom.lean_env.proof_session import TrialRequest

#: The minimum `fuzz.ratio` (0 to 100) of a name that is suggested for its spelling alone.
MIN_NAME_SIMILARITY = 80
SIMILAR_NAME_COUNT = 10
_THEOREM = "theorem proofloomAudit : True :="


class NameResolver:
    """Resolves names in a file that imports all of `modules`."""

    def __init__(self, pool: LeanPool, modules: Sequence[Module]) -> None:
        names = tuple(module.name for module in modules)
        self._pool, self._module = pool, Module("ProofloomAudit", "ProofloomAudit.lean", names)
        imports = "".join(f"import {name}\n" for name in names)
        self._source = f"{imports}{_THEOREM} trivial\n".encode()
        self._span = pool.proofs(self._module, source=self._source)[0].span

    def select_existing(self, names: Iterable[str]) -> set[str]:
        with self._pool.open_session(self._module, self._span, source=self._source) as session:

            def is_declared(name: str) -> bool:
                # Lean resolves a name literal that has two backticks.
                parts = (f"«{part.strip('«»')}»" for part in name.split("."))
                request = TrialRequest(f"{_THEOREM} let _ := ``{'.'.join(parts)}; trivial")
                return session.run_trials([request])[0].kind == "accepted"

            return set(filter(is_declared, names))

    def find_similar(self, name: str) -> list[str]:
        """Return existing names that resemble `name`, closest first."""
        namespace, _, base_name = name.rpartition(".")
        with self._pool.open_session(self._module, self._span, source=self._source) as session:
            constants = session.find_similar_constants(base_name, [namespace], SIMILAR_NAME_COUNT)
        similar_names = [constant.name for constant in constants if not constant.deprecated]
        return sorted(similar_names, key=lambda other: -fuzz.ratio(name, other))


def check_names(
    blueprint: Blueprint, resolver: NameResolver, guesses: Mapping[str, tuple[str, float]]
) -> Iterator[Finding]:
    """Yield the names that do not exist, and the untagged statements with a likely declaration.

    `guesses` has the bridge's declaration and confidence, by label.
    """
    for label, statement in blueprint.statements.items():
        guess, confidence = guesses.get(label, (None, 0))
        guess = None if guess in blueprint.labels_by_node else guess
        if guess and not statement.lean:
            message = f"It has no \\lean tag, and may be {guess} (confidence {confidence:.2f})."
            yield Finding("untagged_statement", label, None, guess, message)
        for name in blueprint.missing_names[label]:
            similar = [n for n in resolver.find_similar(name) if n not in blueprint.labels_by_node]
            moved = (n for n in similar if n.rpartition(".")[2] == name.rpartition(".")[2])
            respelt = (n for n in similar if fuzz.ratio(name, n) >= MIN_NAME_SIMILARITY)
            likely_name = next(moved, None) or guess or next(respelt, None)
            hint = f" It may now be {likely_name}." if likely_name else ""
            message = (
                f"\\lean names {name}, which the default targets do not declare or import.{hint}"
            )
            yield Finding("missing_declaration", label, name, likely_name, message)

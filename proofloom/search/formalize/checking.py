"""Type checking of drafted statements. Drafts are untrusted, so the worker screens them first."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from proofloom.core.errors import InvalidInputError, LeanRequestError
from proofloom.core.storage import Storage
from proofloom.corpora.manifest import read_manifest
from proofloom.corpora.shards import open_project
from proofloom.lean_env.lake import build_modules
from proofloom.lean_env.module_names import has_name_prefix
from proofloom.lean_env.module_scanner import ModuleScanner
from proofloom.lean_env.pool import LeanPool, PoolFactory
from proofloom.lean_env.project import Module, get_core_project
from proofloom.lean_env.records import Proof
from proofloom.lean_env.settings import LeanSettings
from proofloom.lean_env.source import SourceText
from proofloom.lean_env.syntax import (
    IDENTIFIER_PATTERN,
    mask_comments_and_literals,
    split_signature,
)
from proofloom.warehouse.corpus_registry import Revision

#: With `autoImplicit` enabled, Lean would bind a misspelt name as a variable.
STRICT_OPTIONS = "set_option autoImplicit false\n"
#: `verify` rejects this theorem for any error in its file, but not for another theorem's `sorry`.
_PROBE_THEOREM = "private theorem proofloom_probe : True := trivial\n"
_THEOREM_HEADER = re.compile(r"(?<![\w.'])(?:theorem|lemma)\s+[\w'!?]+(?:\.[\w'!?]+)*")
_FORBIDDEN_KEYWORD = re.compile(
    r"(?<![\w.'])(sorry|sorryAx|admit|axiom|opaque|autoImplicit)(?![\w'])"
)
_VARIABLE_COMMAND = re.compile(r"^[ \t]*variable\b(.*(?:\n[ \t]*[(\[{⦃].*)*)", re.MULTILINE)
#: Without Mathlib, `lemma` is an identifier, so Lean reads it as part of the previous proof.
_LEMMA_LINE = re.compile(r"^lemma\s", re.MULTILINE)


class CheckResult(NamedTuple):
    lean: str
    """The draft, with each proof replaced by `sorry`."""
    error: str | None


@dataclass(frozen=True)
class DraftChecker:
    pool: LeanPool
    module: Module
    visible_modules: frozenset[str]

    @property
    def header(self) -> str:
        return "".join(f"import {name}\n" for name in self.module.imports) + STRICT_OPTIONS

    def is_module_visible(self, module: str) -> bool:
        return module in self.visible_modules or has_name_prefix(module, "Init")

    def check_draft(self, draft: str) -> CheckResult:
        try:
            segments = self._split_at_proofs(draft)
        except LeanRequestError as failure:
            return CheckResult(draft, str(failure).removeprefix(f"{self.module.path}: "))
        lean = "sorry".join(segments).rstrip()
        error = self.find_first_error(lean)
        if error and "has already been declared" in error:
            # A name collision with the library is not an error in the statement.
            lean = _THEOREM_HEADER.sub(r"\g<0>_draft", lean)
            error = self.find_first_error(lean)
        if error:
            return CheckResult(lean, error)
        code = mask_comments_and_literals("\n".join(segments))
        if forbidden := _FORBIDDEN_KEYWORD.search(code):
            return CheckResult(lean, f"it uses `{forbidden[1]}` outside a theorem's proof")
        if len(segments) == 1:
            return CheckResult(lean, "it states no theorem")
        if variable := _find_unused_variable(code):
            error = f"Lean omits the variable `{variable}`, because no statement mentions it"
            return CheckResult(lean, error)
        return CheckResult(lean, self._find_audit_refusal(lean))

    def _find_audit_refusal(self, lean: str) -> str | None:
        """Return an error if a tactic, such as `stop`, left `sorry` or an axiom outside a proof."""
        source = f"{self.header}{lean}\n".encode()
        proofs = self.pool.proofs(self.module, source=source)
        # The audit does not escape names.
        theorems = {re.sub("[«»]", "", proof.name): proof for proof in proofs}
        for result in self.pool.audit_file(self.module, source):
            theorem = theorems.get(result.name or "")
            if theorem and not theorem.statement_compiles:
                return f"the statement of `{result.name}` contains `sorry`"
            is_in_proof = result.sorry_origin == "inherited" or (theorem and result.sorry_origin)
            if not (result.verdict.accepted or is_in_proof):
                return f"`{result.name}` is refused: {result.verdict.cause}"
        return None

    def _split_at_proofs(self, draft: str) -> list[str]:
        """Return the segments of `draft` between its proofs, so that proof errors are ignored."""
        source = f"{self.header}{draft}".encode()
        segments, start = [], len(self.header.encode())
        for proof in self.pool.proofs(self.module, source=source, trusted=False):
            if self._is_misparsed(proof, source):
                continue
            statement = source[start : proof.body.start].decode().rstrip()
            segments.append(f"{statement.removesuffix(':=').rstrip()} := ")
            start = proof.span.end
        return [*segments, source[start:].decode()]

    def _is_misparsed(self, proof: Proof, source: bytes) -> bool:
        """Return whether replacing the body of `proof` could discard part of a statement."""
        if proof.body.start == proof.span.end:
            # Parsing failed inside the statement, unless the draft has no proof.
            return ":=" in proof.text
        if proof.form == "arms":
            # In `a = 0 | b = 0`, Lean reads the bar as the start of a pattern.
            commands = self.pool.list_commands(self.module, source=source)
            return not all(c.is_parsed for c in commands if c.span.start == proof.span.start)
        return bool(_LEMMA_LINE.search(source[proof.body.start : proof.span.end].decode()))

    def find_first_error(self, lean: str) -> str | None:
        preamble = self.header + _PROBE_THEOREM
        candidate = SourceText(f"{preamble}{lean}\n".encode(), self.module.path)
        [(_, verdict), *_] = self.pool.verify_candidate(
            self.module, candidate, source=preamble.encode()
        )
        if diagnostic := verdict.diagnostic:
            line = diagnostic.line - preamble.count("\n")
            return f"line {line}, column {diagnostic.column}: {diagnostic.error}"
        return None if verdict.accepted else f"{verdict.status}: {verdict.reason}"


def _find_unused_variable(code: str) -> str | None:
    """Return a name that a `variable` command binds, and that occurs nowhere else in `code`.

    The judge would read it as a hypothesis, although the theorem does not have it.
    """
    name_counts = Counter(re.findall(IDENTIFIER_PATTERN, code))
    for command in _VARIABLE_COMMAND.findall(code):
        parts, start = split_signature(f"{command} : _"), 0
        for binder in parts.binders if parts else ():
            head, start = command[start : binder.stop].partition(":")[0].strip(), binder.stop
            # Lean includes an instance whenever it includes the instance's variables.
            for name in () if head.startswith("[") else re.findall(IDENTIFIER_PATTERN, head):
                if name_counts[name] == 1:
                    return str(name)
    return None


@contextmanager
def open_draft_checker(
    storage: Storage,
    settings: LeanSettings,
    corpus: Revision | None,
    imports: tuple[str, ...] = (),
    create_pool: PoolFactory = LeanPool,
) -> Iterator[DraftChecker]:
    """Open a checker for drafts that import `imports`, by default all modules of `corpus`."""
    manifest = corpus and read_manifest(storage, corpus.key)
    project = open_project(manifest.origin) if manifest else get_core_project()
    modules = manifest.modules if manifest else {}
    imported = {name for module in modules.values() for name in module.imports}
    root_modules = sorted(
        name for name in modules.keys() - imported if not has_name_prefix(name, "Init")
    )
    imports = imports or tuple(root_modules)
    if unknown_modules := [name for name in imports if not project.can_import(name)]:
        library_name = corpus.corpus if corpus else "Lean's own library"
        raise InvalidInputError(f"{library_name} has no module {unknown_modules[0]!r} to import")
    scanner = ModuleScanner(project)
    closure = scanner.get_import_closure(imports)
    build_modules(project, closure)
    [module] = scanner.add_context_hashes(
        [Module("Draft", "Draft.lean", imports, dict(project.options))]
    )
    visible = frozenset(imports).union(*(module.imports for module in closure))
    with create_pool(project, settings, None) as pool:
        checker = DraftChecker(pool, module, visible)
        # Fail here if the imports do not load, so that the error is not attributed to a draft.
        checker.find_first_error("")
        yield checker

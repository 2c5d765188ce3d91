"""Emulates `apxproof` and `proof-at-the-end`, which print proofs and other text later."""

from functools import partial

from proofloom.papers.latex.blocks import PROOF_DECLARATION, BlockHandler
from proofloom.papers.latex.environments import EnvironmentScope
from proofloom.papers.latex.hooks import END_DOCUMENT
from proofloom.papers.latex.outline import Block
from proofloom.papers.latex.text import (
    TOKEN_BOUNDARY,
    collapse_whitespace,
    parse_options,
    split_list,
)
from proofloom.papers.latex.theorems import TheoremDeclaration

_DEFAULT_CATEGORY = "defaultcategory"
_SHORT_ENVIRONMENTS = {
    "thmE": "thm", "theoremE": "theorem", "lemmaE": "lemma", "corollaryE": "corollary",
    "propositionE": "proposition", "propertyE": "proposition", "factE": "proposition",
}  # fmt: skip
# The switches that each option of `proof-at-the-end` sets.
_END = {"proof here": False, "proof end": True, "opt all end": False, "both": False}
_PLACEMENT_OPTIONS = {
    "normal": _END | {"proof here": True, "proof end": False},
    "end": _END,
    "proof at the end": _END,
    "all end": _END | {"opt all end": True},
    "debug": {"opt all end": False, "proof here": True},
    **{name: {name: True} for name in _END},
    **{f"no {name}": {name: False} for name in _END},
}


def _format_environment(name: str, note: str | None, body: str) -> str:
    # `\relax` keeps a body that starts with a bracket from being read as the note.
    return (
        rf"\begin{{{name}}}" + (f"[{{{note}}}]" if note else r"\relax ") + rf"{body}\end{{{name}}}"
    )


class DeferredText:
    """Queues of LaTeX code by category, in which a proof keeps its link to its statement."""

    def __init__(self, blocks: BlockHandler) -> None:
        self.tex = blocks.tex
        self.outline = blocks.outline
        self._queues: dict[str, list[str]] = {}
        self._statements: list[Block] = []
        self.tex.install_commands({"@restatement": self._add_restatement})

    def add_code(self, code: str, category: str = _DEFAULT_CATEGORY) -> None:
        self._queues.setdefault(category, []).append(code)

    def link_last_statement(self) -> str:
        """Return code after which a proof belongs to the statement that ended last."""
        if self.outline.last_statement is None:
            return ""
        self._statements.append(self.outline.last_statement)
        return rf"\@restatement{{{len(self._statements) - 1}}}"

    def _add_restatement(self) -> None:
        index = self.outline.counters.read_number()
        if 0 <= index < len(self._statements):
            self.outline.add_marker("restatement").original = self._statements[index]

    def print_queue(self, category: str = _DEFAULT_CATEGORY) -> None:
        code = f"{TOKEN_BOUNDARY}\n\n".join(self._queues.pop(category, ()))
        self.tex.input.push(code)


class ApxproofHandler:
    def __init__(self, blocks: BlockHandler, options: list[str]) -> None:
        self.tex = tex = blocks.tex
        self.blocks = blocks
        self.hooks = blocks.environments.hooks
        self.deferred = DeferredText(blocks)
        mode = parse_options(",".join(options)).get("appendix", "append")
        self._is_inline = mode == "inline"
        self._is_proof_deferred = False
        self._last_section: Block | None = None
        """The last section that has a counterpart in the appendix."""
        tex.install_commands(
            {
                "@apxproof@restated": self._restate_theorem,
                "@apxproof@section": self._start_appendix_section,
                "@apxproof@print": self._print_appendix,
                "noproofinappendix": self._keep_proof_inline,
                "nosectionappendix": self._skip_section,
                "newtheoremrep": self._declare_theorem,
            }
        )
        if mode == "append":
            self.hooks.add_code(END_DOCUMENT, r"\@apxproof@print")
        blocks.register_environment("toappendix", self._begin_toappendix)
        blocks.register_environment("appendixproof", partial(self._begin_proof, True))
        for name in ("proof", "claimproof"):
            blocks.register_environment(name, partial(self._begin_proof, False))
        for name in ("inlineproof", "nestedproof", "proofsketch"):
            heading = "Proof sketch" if name == "proofsketch" else "Proof"
            blocks.register_theorem(TheoremDeclaration(name, heading))

    def _declare_theorem(self) -> None:
        name = self.tex.read_expanded_argument()
        self.hooks.add_code(f"env/{name}/begin", r"\noproofinappendix")
        self.hooks.add_code(f"env/{name}rep/after", r"\@apxproof@restated")
        self.tex.input.push(
            rf"\newenvironment{{{name}rep}}{{\begin{{{name}}}}}{{\end{{{name}}}}}"
            rf"\newtheorem{{{name}}}"
        )

    def _keep_proof_inline(self) -> None:
        self._is_proof_deferred = False

    def _skip_section(self) -> None:
        self._last_section = self.blocks.outline.last_section

    def _defer_code(self, code: str) -> None:
        """Queue `code`, after a section of the appendix if it is the first of its section."""
        section = self.blocks.outline.last_section
        if section and section is not self._last_section:
            self._last_section = section
            code = rf"\@apxproof@section{{{section.heading}}}{code}"
        self.deferred.add_code(code)

    def _start_appendix_section(self) -> None:
        stream = self.tex.input
        title = stream.read_required()
        if stream.is_next(r"\input"):
            self.tex.uncertainty.flag_counter("section", "toappendix starts with an included file")
        if not stream.is_next(r"\section"):
            stream.push(rf"\section{{Appendix to {title}}}")

    def _restate_theorem(self) -> None:
        if not self._is_inline:
            self._is_proof_deferred = True
            self._defer_code(self.deferred.link_last_statement())

    def _begin_toappendix(self, scope: EnvironmentScope) -> None:
        if not self._is_inline:
            self._defer_code((self.tex.input.read_environment_body() or "").strip())

    def _begin_proof(self, is_always_deferred: bool, scope: EnvironmentScope) -> None:
        if self._is_inline or not (is_always_deferred or self._is_proof_deferred):
            self.blocks.begin_block(scope, PROOF_DECLARATION)
            return
        self._is_proof_deferred = False
        note, body = self.tex.input.read_optional(), self.tex.input.read_environment_body()
        link = self.deferred.link_last_statement()
        self._defer_code(link + _format_environment("proof", note, body or ""))

    def _print_appendix(self) -> None:
        self._is_inline = True
        self.deferred.print_queue()
        self.tex.input.push(r"\appendix")


class ProofAtTheEndHandler:
    def __init__(self, blocks: BlockHandler, options: list[str]) -> None:
        self.tex = tex = blocks.tex
        self.input = tex.input
        self.blocks = blocks
        self.deferred = DeferredText(blocks)
        package_options = parse_options(",".join(options))
        self._configuration = package_options.get("conf", "")
        self._theorem_options = ""
        """The options of the last theorem, which its proof inherits."""
        tex.install_commands(
            {
                "printProofs": lambda: self.deferred.print_queue(
                    collapse_whitespace(self.input.read_optional() or _DEFAULT_CATEGORY)
                ),
                "textEnd": lambda: self._defer_text(
                    self.input.read_optional(), self.input.read_required()
                ),
                "pratendSetGlobal": partial(self._set_defaults, "Global"),
                "pratendSetLocal": partial(self._set_defaults, "Local"),
                "newEndThm": lambda: self._declare_theorem(
                    self.input.read_optional() or "",
                    tex.read_expanded_argument(),
                    tex.read_expanded_argument(),
                ),
                "newEndProof": lambda: self._declare_proof(
                    self.input.read_optional() or "", tex.read_expanded_argument()
                ),
            }
        )
        blocks.register_environment("theoremEnd", self._begin_theorem)
        blocks.register_environment(
            "textAtEnd",
            lambda _: self._defer_text(
                self.input.read_optional(), self.input.read_environment_body() or ""
            ),
        )
        self._declare_proof("", "proofEnd")
        if package_options.get("createShortEnv", "false") != "false":
            self._declare_proof("", "proofE")
            for name, environment in _SHORT_ENVIRONMENTS.items():
                self._declare_theorem("", name, environment)

    def _set_defaults(self, level: str) -> None:
        # A macro, so that the value ends with the current group.
        self.input.push(rf"\def\@pratend{level}{{{self.input.read_required()}}}")

    def _resolve_placement(self, options: str | None) -> tuple[dict[str, bool], str]:
        """Return the switches and the category that result from the defaults and `options`."""
        defaults = [
            getattr(self.tex.meanings.get("@pratend" + level), "body", "")
            for level in ("Global", "Local")
        ]
        switches, category = dict(_END), _DEFAULT_CATEGORY
        for option in split_list(",".join([self._configuration, *defaults, options or ""])):
            [(key, value)] = parse_options(option).items()
            if key == "category":
                category = value
            elif key in _END and value:
                switches[key] = value == "true"
            else:
                switches |= _PLACEMENT_OPTIONS.get(key, {})
        return switches, category

    def _declare_theorem(self, defaults: str, name: str, environment: str) -> None:
        def begin_theorem(scope: EnvironmentScope) -> None:
            note, options = self.input.read_optional(), self.input.read_optional()
            self._place_theorem(f"{defaults},{options or ''}", environment, note)

        self.blocks.register_environment(name, begin_theorem)

    def _declare_proof(self, defaults: str, name: str) -> None:
        self.blocks.register_environment(name, partial(self._begin_proof, defaults))

    def _begin_theorem(self, scope: EnvironmentScope) -> None:
        options, environment = self.input.read_optional(), self.tex.read_expanded_argument()
        self._place_theorem(options or "", environment, self.input.read_optional())

    def _place_theorem(self, options: str, environment: str, note: str | None) -> None:
        self._theorem_options = options
        switches, category = self._resolve_placement(options)
        code = _format_environment(environment, note, self.input.read_environment_body() or "")
        if switches["opt all end"]:
            self.deferred.add_code(code, category)
        elif not ("restated before" in options and "no restated" not in options):
            self.input.push(code)
        else:
            self.tex.uncertainty.flag_counter(environment, "`restated before` is not interpreted")

    def _begin_proof(self, defaults: str, scope: EnvironmentScope) -> None:
        options = f"{self._theorem_options},{defaults},{self.input.read_optional() or ''}"
        switches, category = self._resolve_placement(options)
        code = _format_environment("proof", None, self.input.read_environment_body() or "")
        if switches["opt all end"]:
            self.deferred.add_code(code * switches["proof end"], category)
        elif switches["proof here"]:
            self.input.push(code)
            if switches["proof end"]:
                self.tex.uncertainty.flag_code(code, "a proof is printed twice")
        elif switches["proof end"]:
            self.deferred.add_code(self.deferred.link_last_statement() + code, category)

    def _defer_text(self, options: str | None, text: str) -> None:
        switches, category = self._resolve_placement(options)
        self.deferred.add_code(text, category)
        if switches["both"]:
            self.input.push(text)

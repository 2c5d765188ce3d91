"""Extracts edges from each use of a term or symbol to a nearby preceding definition."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache

from proofloom.papers.edges.rules import ProposedEdge
from proofloom.papers.edges.statement_index import StatementIndex, find_mentions
from proofloom.papers.edges.terms import iter_defined_terms
from proofloom.papers.latex.text import LABEL_NAME_PATTERN, join_words

#: A term that this many statements use before its definition is treated as a common word.
MAX_EARLY_USES = 2
#: In statements. Further from its definition, a use is seldom a direct dependency, and a symbol
#: often has another meaning.
MAX_TERM_DISTANCE, MAX_SYMBOL_DISTANCE = 20, 6

_DEFINITION_KINDS = frozenset({"definition", "notation", "convention", "construction"})
_GROUP = r"(?:[^{}]|\{[^{}]*\})"
# The head of a defined expression: `\rho^+(` in `\rho^+(X)`, and `d_` in `d_A(\phi)`.
_SYMBOL = re.compile(
    rf"\s*((?:\\[A-Za-z]++\*?(?: ?\{{{_GROUP}{{1,40}}\}})?|\{{{_GROUP}{{1,40}}\}}|[A-Za-z]++)"
    r"(?:\^[-+*])?[_^(\[]?)"
)
_STANDARD_SYMBOL = re.compile(
    r"\\mathbb ?\{[CFNQRZ]\}.*|.*\{(?:if|and|for|or|where|otherwise|with)\}|[a-z]"
    r"|\\(?:left|sum|prod|int|frac|langle|[lr]?[vV]ert|label|begin|end|forall|[bB]ig+l?)\b.*"
)
_MATH_OPENER = (
    r"(?:\$\$?|\\\(|\\\[|\\begin\{(?:equation|align|gather)\*?\}"
    rf"(?: ?\\label\{{{LABEL_NAME_PATTERN}\}})?)"
)
# Each alternative starts with a literal, which lets the search skip other characters.
_EXPRESSION_AFTER_CUE = re.compile(
    r"(?:denoted?(?: it)?(?: by| as)?|writ(?:e|ten)(?: as)?|notation|notée?|on note|We set|we set"
    rf"|efined?(?: the [a-z -]{{1,40}}| by| as| to be)?)[ ,:~]*{_MATH_OPENER}([^$=]{{1,80}})"
)
_EXPRESSION_BEFORE_CUE = re.compile(
    r"\$([^$=]{1,80}+)\$ (?:to )?(?:denotes?|is defined|stands for|we mean|to be)"
)
# "The profinite completion $X$ of", and "the \emph{energy} $E(A)$".
_APPOSITIONS = (
    re.compile(r"The (?:(?<=^The )|(?<=\. The ))[a-z -]{3,40} \$([^$=:]{1,80}+)\$"),
    re.compile(r"\} \$(?<=[a-z]\} \$)([^$=:]{1,80}+)\$"),
)
_BINDER = re.compile(r"\b(?:[Ll]et|[Ii]f|all|any|every|each) \$$")
_NEXT_WORD = re.compile(r" [a-z]{2}")
_ARGUMENT_TOKEN = re.compile(r"[][()|]|\\mid\b")
_DEFINITION_OPERATOR = re.compile(
    r":=|\\coloneqq|\\colonequals|:\\equiv|\\vcentcolon ?(?:=|\\equiv)|\\triangleq"
)
_FORMULA_START = re.compile(rf"\$|\\[\[(\\]|\\(?:begin|label)\{{{LABEL_NAME_PATTERN}\}}|\\q?quad")


def extract_notation_edges(index: StatementIndex) -> Iterator[ProposedEdge]:
    """Yield edges for the terms and symbols that definitions introduce.

    An edge is omitted if another dependency of its source has the same dependency: a statement
    about submartingales depends on filtrations only through the definition of a submartingale.
    """
    candidates = list(_iter_candidate_edges(index))
    used_definitions = defaultdict(set)
    for src, dep, _ in candidates:
        used_definitions[src].add(dep)

    @cache
    def get_dependencies(src: int) -> set[int]:
        labels = (reference.label for reference in index.references[src])
        positions = {index.label_positions.get(label, src) for label in labels}
        return {dep for dep in positions | used_definitions[src] if dep < src}

    for edge in candidates:
        dependencies = get_dependencies(edge.src)
        if not any(edge.dep in get_dependencies(other) for other in dependencies):
            yield edge


def _iter_candidate_edges(index: StatementIndex) -> Iterator[ProposedEdge]:
    """Yield an edge for each use of a term or symbol near its definition.

    Only notes and bodies are searched, since a proof mentions much that it does not depend on.
    """
    definitions: dict[tuple[str, bool], list[int]] = defaultdict(list)
    rules: dict[str, str] = {}
    for position, statement in enumerate(index.statements):
        if statement["kind"] in _DEFINITION_KINDS:
            body = join_words(statement["body"])
            terms = iter_defined_terms(statement["note"] or "", body)
            rule_by_key = {(term, False): "defined_term" for term in terms}
            rule_by_key |= dict.fromkeys(_iter_defined_symbols(body), "defined_symbol")
            for key, rule in rule_by_key.items():
                rules[key[0]] = rule
                definitions[key].append(position)
    early_use_counts: Counter[str] = Counter()
    texts = index.texts_without_proofs
    for src, phrase, start, end in find_mentions(rules, texts):
        is_term = rules[phrase] == "defined_term"
        stem = phrase.lower().removesuffix("s")
        positions = definitions[phrase, _has_conditional_argument(texts[src], end)]
        if (dep := find_nearest_definition(positions, src)) is None:
            early_use_counts[stem] += is_term
        elif (
            src - dep <= (MAX_TERM_DISTANCE if is_term else MAX_SYMBOL_DISTANCE)
            and early_use_counts[stem] < MAX_EARLY_USES
            and (is_term or not _is_other_meaning(texts[src], start, end))
        ):
            yield ProposedEdge(src, dep, rules[phrase])


def _is_other_meaning(text: str, start: int, end: int) -> bool:
    """Return whether the symbol at `start:end` is a new variable, or a word such as "A"."""
    return end - start == 1 and bool(
        _BINDER.search(text, max(0, start - 12), start) or _NEXT_WORD.match(text, end)
    )


def _has_conditional_argument(text: str, start: int) -> bool:
    """Return whether a bracket opens before `start` and directly contains a bar, as in `H[X|Y]`."""
    depth = int(text[start - 1] in "([")
    for token in _ARGUMENT_TOKEN.findall(text, start, start + 100) if depth else ():
        depth += (token in "([") - (token in ")]")
        if depth == 0:
            break
        if depth == 1 and token in ("|", r"\mid"):
            return True
    return False


def find_nearest_definition(positions: list[int], use_position: int) -> int | None:
    """Return the last of the sorted `positions` that is at most `use_position`, or None.

    A statement that redefines a term resolves to itself, and therefore gets no edge.
    """
    index = bisect_right(positions, use_position)
    return positions[index - 1] if index else None


def _iter_defined_symbols(body: str) -> Iterator[tuple[str, bool]]:
    """Yield each symbol that `body` defines, and whether its argument is conditional."""
    patterns = (_EXPRESSION_AFTER_CUE, _EXPRESSION_BEFORE_CUE, *_APPOSITIONS)
    expressions = [expression for pattern in patterns for expression in pattern.findall(body)]
    for operator_match in _DEFINITION_OPERATOR.finditer(body):
        left_side = body[max(0, operator_match.start() - 160) : operator_match.start()]
        expressions.append(_FORMULA_START.split(left_side)[-1])
    for expression in expressions:
        if (symbol := _SYMBOL.match(expression)) and not _STANDARD_SYMBOL.fullmatch(symbol[1]):
            yield symbol[1], _has_conditional_argument(expression, symbol.end())

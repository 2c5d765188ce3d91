"""Parses printed Lean terms into approximate trees, without Lean and without ever failing.

Lean prints spaces around an infix operator and none before a postfix one, so notation that
`notation.py` does not list still gets the right fixity.
"""

import re
from collections.abc import Set
from typing import NamedTuple

from proofloom.search.premises import notation
from proofloom.search.premises.notation import APPLICATION_PRECEDENCE, Operator

VARIABLE = "_"
APPLICATION = "@"
#: Parsing recurses, so operands below this depth are read as siblings.
MAX_DEPTH = 100
MAX_TOKENS = 1000

_MODIFIERS = "ʰ-˿ᴬ-ᵡᶛ-ᶿ⁰-ⁿ²³¹"
_COMPONENT = rf"[^\W\dλΣ{_MODIFIERS}](?:[^\W{_MODIFIERS}]|['!?]|✝[⁰-⁹²³¹]*)*+"
_SYMBOL = rf"(?:[^\w\s()\[\]{{}}⟨⟩⦃⦄⟦⟧⌊⌋⌈⌉,.|‖¬↑⇑↥⊤⊥∅]|[{_MODIFIERS}])"
_TOKEN = re.compile(
    rf"(\s*+)(?:(\?[\w.]++|@?{_COMPONENT}(?:\.{_COMPONENT})*+)|(\d++)|\.(\d++|{_COMPONENT})"
    rf"|((?<=\s)(?:[→≃↪≺≼]|~(?!~))[^\s\[]*+|\|\|++(?=\s)|{_SYMBOL}++[ₐ-ₜᵢ-ᵪ₀-₉]*+|\S))"
)
_BOUND_NAMES = re.compile(
    rf"(?:[({{⦃\[]|[∀∃λ∑∏⋃⋂⨆⨅]\S?|\bfun) ?((?:{_COMPONENT} ?){{1,12}}+)(?:: |↦|=>|//|\| )"
    rf"|[∀∃∑∏⋃⋂⨆⨅]\S? ((?:{_COMPONENT} ?){{1,12}}+)"
)
_VARIABLE_NAME = re.compile(r"\?.*|(?![A-Z][a-z]).*✝.*|[^\Wℕℤℚℝℂπ][\d'₀-₉]*")
_CLOSERS = frozenset(closer for closer, _ in notation.BRACKETS.values()) - {"|", "‖"}
_TERMINATORS = _CLOSERS | {",", "then", "else", ""}
_BINDER_SEPARATORS = frozenset({",", "↦", "=>"})


class Term(NamedTuple):
    head: str
    """The last name component of a constant, a literal, `VARIABLE` or `APPLICATION`."""
    arguments: tuple["Term", ...] = ()
    name: str = ""
    """The name of a variable, or the printed namespace of a constant."""


class _Token(NamedTuple):
    follows_space: bool
    name: str = ""
    number: str = ""
    field: str = ""
    symbol: str = ""


def find_bound_names(text: str) -> set[str]:
    """Return the names that the binders in `text` introduce."""
    return {name for groups in _BOUND_NAMES.findall(text) for name in "".join(groups).split()}


def parse_term(text: str, variables: Set[str]) -> Term:
    """Return the tree of `text`. The names in `variables`, and single letters, are variables."""
    return _Parser(text, variables).parse_items(closer="", depth=0, head=APPLICATION)


class _Parser:
    def __init__(self, text: str, variables: Set[str]) -> None:
        self._variables = variables
        self._tokens = [
            _Token(bool(space), symbol=name)
            if name in ("fun", "if", "then", "else", "with")
            else _Token(bool(space), name, number, field, symbol)
            for space, name, number, field, symbol in _TOKEN.findall(text.strip())[:MAX_TOKENS]
        ]
        self._end = len(self._tokens)
        self._tokens += [_Token(follows_space=True)] * 2
        self._index = 0

    def parse_items(self, closer: str, depth: int, head: str) -> Term:
        """Parse comma-separated terms through `closer`. Several become the arguments of `head`."""
        items = self._parse_list({closer}, depth)
        return items[0] if len(items) == 1 else Term(head, items)

    def _parse_list(self, closers: Set[str], depth: int, precedence: int = 0) -> tuple[Term, ...]:
        items = []
        while self._index < self._end:
            token = self._tokens[self._index]
            if token.symbol and token.symbol in closers:
                self._index += 1
                break
            if token.symbol in _CLOSERS and depth:
                break
            if token.symbol and token.symbol in _TERMINATORS:
                self._index += 1
            else:
                items.append(self._parse_expression(precedence, depth + 1))
        return tuple(items)

    def _parse_expression(self, min_precedence: int, depth: int) -> Term:
        left = self._parse_operand(depth)
        while self._index < self._end and depth < MAX_DEPTH:
            token, following = self._tokens[self._index : self._index + 2]
            symbol = token.symbol
            if symbol and (symbol in _TERMINATORS or (symbol in "|‖" and not token.follows_space)):
                break
            if operator := self._get_infix_operator(token, following):
                if operator.precedence < min_precedence:
                    break
                self._index += 1
                if following.symbol == "[" and not following.follows_space:
                    self._parse_operand(depth + 1)
                precedence = operator.precedence + (not operator.is_right_associative)
                right = self._parse_expression(precedence, depth + 1)
                left = Term(
                    operator.head, (right, left) if operator.swaps_operands else (left, right)
                )
                if left.head == "∉":
                    left = Term("Not", (left._replace(head="mem"),))
            elif min_precedence < APPLICATION_PRECEDENCE:
                left = _apply_argument(left, self._parse_operand(depth + 1))
            else:
                break
        return left

    def _get_infix_operator(self, token: _Token, following: _Token) -> Operator | None:
        symbol = token.symbol
        if not symbol or symbol in notation.CONSTANT_SYMBOLS or _get_binder(symbol):
            return None
        is_spaced = token.follows_space and following.follows_space
        if not is_spaced and (symbol in notation.PREFIX_OPERATORS or symbol in notation.BRACKETS):
            return None
        if operator := notation.INFIX_OPERATORS.get(symbol):
            return operator
        if symbol in notation.BRACKETS or symbol in ("if", "!"):
            return None
        return Operator(symbol, 26 if symbol[0] in "→≃↪" else notation.DEFAULT_PRECEDENCE)

    def _parse_operand(self, depth: int) -> Term:
        token = self._tokens[self._index]
        if self._index >= self._end or (token.symbol and token.symbol in _TERMINATORS):
            return Term(VARIABLE)
        self._index += 1
        symbol = token.symbol
        if token.name:
            term = self._resolve_name(token.name.removeprefix("@"))
        elif not symbol or depth >= MAX_DEPTH:
            term = Term(token.number or token.field or symbol)
        elif symbol in notation.BRACKETS:
            term = self._parse_brackets(symbol, depth)
        elif binder := _get_binder(symbol):
            binders = self._parse_list(_BINDER_SEPARATORS, depth, precedence=2)
            body = self._parse_expression(binder.precedence, depth + 1)
            return _build_binder_term(binder.head, binders, body)
        elif operator := notation.PREFIX_OPERATORS.get(symbol):
            return Term(operator.head, (self._parse_expression(operator.precedence, depth + 1),))
        elif symbol == "if":
            branches = (self.parse_items(word, depth, APPLICATION) for word in ("then", "else"))
            return Term("ite", (*branches, self._parse_expression(3, depth + 1)))
        else:
            term = Term(notation.SYNONYMS.get(symbol, symbol))
        return self._parse_suffixes(term, depth)

    def _parse_brackets(self, opener: str, depth: int) -> Term:
        closer, head = notation.BRACKETS[opener]
        items = self._parse_list({closer}, depth)
        if len(items) == 1:
            if opener in "(⦃" or items[0].head == notation.ASCRIPTION:
                return items[0]
            if opener == "{" and items[0].head in ("|", "//"):
                body = Term("fun", items[0].arguments[1:])
                return Term("setOf" if items[0].head == "|" else "Subtype", (body,))
        return Term("nil") if opener == "[" and not items else Term(head, items)

    def _parse_suffixes(self, term: Term, depth: int) -> Term:
        while not (token := self._tokens[self._index]).follows_space:
            if token.field:
                self._index += 1
                term = _apply_field(term, token.field)
            elif token.symbol == "[" and depth < MAX_DEPTH:
                self._index += 1
                term = Term("getElem", (term, *self._parse_list({"]"}, depth + 1)))
            elif token.symbol in ("?", "!") and term.head == "getElem":
                self._index += 1
                term = term._replace(head=f"getElem{token.symbol}")
            elif token.symbol and self._is_postfix_operator(token.symbol):
                self._index += 1
                term = Term(notation.SYNONYMS.get(token.symbol, token.symbol), (term,))
            else:
                break
        return term

    @staticmethod
    def _is_postfix_operator(symbol: str) -> bool:
        return not (
            symbol in _TERMINATORS
            or symbol in notation.BRACKETS
            or symbol in notation.INFIX_OPERATORS
        )

    def _resolve_name(self, name: str) -> Term:
        first, *fields = name.split(".")
        if first in self._variables or _VARIABLE_NAME.fullmatch(first):
            term = Term(VARIABLE, name=name if first[0] == "?" else first)
            for field in () if first[0] == "?" else fields:
                term = _apply_field(term, field)
            # Without notation, Lean may print `a ≤ b` as `inst.le a b`.
            return Term(term.head) if fields and first.startswith("inst") else term
        namespace, _, head = name.partition("✝")[0].rpartition(".")
        return Term(notation.SYNONYMS.get(head, head), name=namespace)


def _get_binder(symbol: str) -> Operator | None:
    if binder := notation.BINDERS.get(symbol):
        return binder
    # Variants such as `∑'` and `∀ᶠ` parse like their first character, but `⋃₀` is a function.
    binder = None if symbol.endswith("₀") else notation.BINDERS.get(symbol[0])
    return binder and binder._replace(head=symbol)


def _build_binder_term(head: str, binders: tuple[Term, ...], body: Term) -> Term:
    """Return the term that Lean would print for a binder without notation."""
    if head == "fun":
        return Term(head, (body,))
    bounds = [binder for binder in binders if binder.head in notation.PROPOSITION_HEADS]
    if head == notation.FORALL:
        return Term(head, (Term(notation.ARROW, (*bounds, body)),) if bounds else (*binders, body))
    if head == "Exists" and bounds:
        return Term(head, (Term("fun", (Term("And", (bounds[0], body)),)),))
    domains = (bound.arguments[0] for bound in bounds if bound.arguments)
    return Term(head, (*domains, Term("fun", (body,))))


def _apply_field(term: Term, field: str) -> Term:
    return Term({"1": "1st", "2": "2nd"}.get(field) or notation.SYNONYMS.get(field, field), (term,))


def _apply_argument(function: Term, argument: Term) -> Term:
    if function.head == VARIABLE:
        return Term(APPLICATION, (function, argument))
    if argument.head == "!":
        return Term("factorial", (function,))
    arguments = (*function.arguments, argument)
    if function.head in ("ge", "gt") and len(arguments) == 2:
        return Term(f"l{function.head[1]}", arguments[::-1])
    return Term(function.head, arguments, function.name)

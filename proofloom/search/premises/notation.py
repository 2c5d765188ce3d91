"""Lean's common notation, mapped to the last name component of the constant that it stands for.

A term therefore gets the same tree whether or not Lean printed it with notation.
"""

from typing import NamedTuple


class Operator(NamedTuple):
    head: str
    precedence: int
    is_right_associative: bool = False
    swaps_operands: bool = False


ARROW = "→"
FORALL = "∀"
ASCRIPTION = ":"
DEFAULT_PRECEDENCE = 68
RELATION_PRECEDENCE = 50
APPLICATION_PRECEDENCE = 1024

INFIX_OPERATORS = {
    **{symbol: Operator(symbol, 1) for symbol in ("|", "//", ":=", ";", "with", "=>", "↦")},
    ":": Operator(ASCRIPTION, 2),
    "↔": Operator("Iff", 20),
    "<->": Operator("Iff", 20),
    "→": Operator(ARROW, 25, is_right_associative=True),
    "->": Operator(ARROW, 25, is_right_associative=True),
    "∨": Operator("Or", 30, is_right_associative=True),
    "⊕": Operator("Sum", 30, is_right_associative=True),
    "||": Operator("or", 30),
    "∧": Operator("And", 35, is_right_associative=True),
    "×": Operator("Prod", 35, is_right_associative=True),
    "&&": Operator("and", 35),
    "=": Operator("Eq", 50),
    "≠": Operator("Ne", 50),
    "≍": Operator("HEq", 50),
    "==": Operator("beq", 50),
    "!=": Operator("bne", 50),
    "≤": Operator("le", 50),
    "<=": Operator("le", 50),
    "<": Operator("lt", 50),
    "≥": Operator("le", 50, swaps_operands=True),
    ">=": Operator("le", 50, swaps_operands=True),
    ">": Operator("lt", 50, swaps_operands=True),
    "∈": Operator("mem", 50, swaps_operands=True),
    "∉": Operator("∉", 50, swaps_operands=True),
    "⊆": Operator("Subset", 50),
    "⊂": Operator("SSubset", 50),
    "∣": Operator("dvd", 50),
    "≈": Operator("Equiv", 50),
    "~": Operator("Perm", 50),
    "≡": Operator("ModEq", 50),
    "⋖": Operator("CovBy", 50),
    "⩿": Operator("WCovBy", 50),
    "<+": Operator("Sublist", 50),
    "<+:": Operator("IsPrefix", 50),
    "<:+": Operator("IsSuffix", 50),
    "<:+:": Operator("IsInfix", 50),
    "|||": Operator("hOr", 55),
    ">>=": Operator("bind", 55),
    "^^^": Operator("hXor", 58),
    "&&&": Operator("hAnd", 60),
    "⇨": Operator("himp", 60, is_right_associative=True),
    "+": Operator("hAdd", 65),
    "-": Operator("hSub", 65),
    "++": Operator("hAppend", 65),
    "∪": Operator("union", 65),
    "+ᵥ": Operator("hVAdd", 65, is_right_associative=True),
    "::": Operator("cons", 67, is_right_associative=True),
    "::ₘ": Operator("cons", 67, is_right_associative=True),
    "⊔": Operator("max", 68),
    "⊓": Operator("min", 69),
    "*": Operator("hMul", 70),
    "/": Operator("hDiv", 70),
    "%": Operator("hMod", 70),
    "∩": Operator("inter", 70),
    "\\": Operator("sdiff", 70),
    "•": Operator("hSMul", 73, is_right_associative=True),
    "<<<": Operator("hShiftLeft", 75),
    ">>>": Operator("hShiftRight", 75),
    "^": Operator("hPow", 75, is_right_associative=True),
    "''": Operator("image", 80, is_right_associative=True),
    "⁻¹'": Operator("preimage", 80, is_right_associative=True),
    "×ˢ": Operator("sprod", 82, is_right_associative=True),
    "∘": Operator("comp", 90, is_right_associative=True),
    "∆": Operator("symmDiff", 100),
    "<$>": Operator("map", 100, is_right_associative=True),
    "≃": Operator("Equiv", 26),
    "↪": Operator("Embedding", 26),
    "≃o": Operator("OrderIso", 26),
    "↪o": Operator("OrderEmbedding", 26),
    "→o": Operator("OrderHom", 26),
    "→*": Operator("MonoidHom", 26),
    "→+": Operator("AddMonoidHom", 26),
    "→+*": Operator("RingHom", 26),
    "≃*": Operator("MulEquiv", 26),
    "≃+": Operator("AddEquiv", 26),
}
PREFIX_OPERATORS = {
    "¬": Operator("Not", 40),
    "!": Operator("not", 40),
    "-": Operator("neg", 75),
    "↑": Operator("↑", APPLICATION_PRECEDENCE),
    "⇑": Operator("⇑", APPLICATION_PRECEDENCE),
    "↥": Operator("↥", APPLICATION_PRECEDENCE),
    "#": Operator("card", APPLICATION_PRECEDENCE),
    "√": Operator("sqrt", APPLICATION_PRECEDENCE),
    "￢": Operator("hnot", 72),
    "~~~": Operator("complement", 100),
}
#: The precedence is that of the body.
BINDERS = {
    "∀": Operator(FORALL, 3),
    "∃": Operator("Exists", 3),
    "∃!": Operator("ExistsUnique", 3),
    "fun": Operator("fun", 3),
    "λ": Operator("fun", 3),
    "Σ": Operator("Sigma", 3),
    "∑": Operator("sum", 67),
    "∏": Operator("prod", 67),
    "⋃": Operator("iUnion", 60),
    "⋂": Operator("iInter", 60),
    "⨆": Operator("iSup", 60),
    "⨅": Operator("iInf", 60),
}
#: Postfix operators, constants and names that have another spelling.
SYNONYMS = {
    "⁻¹": "inv",
    "ᶜ": "compl",
    "ᵒᵈ": "OrderDual",
    "ᵐᵒᵖ": "MulOpposite",
    "ˣ": "Units",
    "!": "factorial",
    "⊤": "top",
    "⊥": "bot",
    "∅": "emptyCollection",
    "ℕ": "Nat",
    "ℤ": "Int",
    "ℚ": "Rat",
    "ℝ": "Real",
    "ℂ": "Complex",
    "fst": "1st",
    "snd": "2nd",
}
CONSTANT_SYMBOLS = frozenset("⊤⊥∅⋯·∞")
#: The closing bracket of each opening bracket, and the head of the term that they enclose.
BRACKETS = {
    "(": (")", "mk"),
    "[": ("]", "cons"),
    "{": ("}", "singleton"),
    "⟨": ("⟩", "mk"),
    "⦃": ("⦄", "mk"),
    "⟦": ("⟧", "mk"),
    "⌊": ("⌋", "floor"),
    "⌈": ("⌉", "ceil"),
    "|": ("|", "abs"),
    "‖": ("‖", "norm"),
}
#: The heads whose argument order does not depend on whether Lean used field notation.
POSITIONAL_HEADS = frozenset(operator.head for operator in INFIX_OPERATORS.values()) - {"map"}
PROPOSITION_HEADS = frozenset(
    operator.head
    for operator in INFIX_OPERATORS.values()
    if operator.precedence == RELATION_PRECEDENCE and operator.head != "Equiv"
) | {"Iff", "And", "Or", "Not", "Exists"}

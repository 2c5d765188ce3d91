"""Replacement of a theorem's name by a placeholder, and the inverse.

The real name would let a model recall the proof from its pretraining data. So would the name that
an attribute such as `@[to_additive add_comm]` gives to the theorem's twin.
"""

import re
from collections.abc import Container, Sequence
from functools import cached_property
from typing import NamedTuple

from proofloom.lean_env.syntax import mask_comments, mask_comments_and_literals, replace_comments
from proofloom.repair.edits import Edit, apply_edits, map_offset
from proofloom.repair.proofs import StoredProof, convert_crlf_to_lf
from proofloom.warehouse.tables.repair import HIDDEN_NAME

_PART = r"(?:«[^»\n]*»|[\w'!?℀-⅏]+)"
_NAME = re.compile(rf"{_PART}(?:\.{_PART})*")
_PREFIX = re.compile(r"_root_\.|_private\..*?\.0\.")
_DECLARATION_HEADER = re.compile(rf"\b(?:theorem|lemma)\s+({_NAME.pattern})")
_PLACEHOLDER = re.compile(rf"(?<![\w'])(\.?){HIDDEN_NAME}(?![\w'!?])|(?<=[\w'])(\.){HIDDEN_NAME}\b")
_TWIN_PLACEHOLDER = f"{HIDDEN_NAME}_twin"
_TWIN_ATTRIBUTE = re.compile(
    r"(?<=[\[,=])\s*(?:to_\w+\??|higher_order)(?:\s+(?:existing|self|none)(?![\w'.!?]))?\s*"
)


class AnonymizedText(NamedTuple):
    text: str
    """The anonymised text, with LF line endings."""
    original: str
    renames: list[Edit]

    def map_range(self, start: int, stop: int) -> str:
        """Return the anonymised text that corresponds to `original[start:stop]`."""
        renamed = apply_edits(self.original, self.renames)
        return convert_crlf_to_lf(
            renamed[map_offset(start, self.renames) : map_offset(stop, self.renames)]
        )

    def map_position(self, offset: int) -> tuple[int, int]:
        """Return the line and column in `text` that correspond to `offset` in `original`."""
        prefix = self.map_range(0, offset)
        return prefix.count("\n") + 1, len(prefix.rpartition("\n")[2])


class ProofAnonymizer:
    def __init__(self, proof: StoredProof) -> None:
        self.proof = proof
        self._base_name = proof.name.rpartition(".")[2]
        self._name_edits = [Edit(start, stop, HIDDEN_NAME) for start, stop in proof.own_names]

    @cached_property
    def correct_proof(self) -> AnonymizedText:
        return self.anonymize_edited(())

    def anonymize_edited(self, edits: Sequence[Edit]) -> AnonymizedText:
        """Apply `edits` to the proof, and return the anonymised result."""
        retained_names = [name for name in self._name_edits if not any(map(name.overlaps, edits))]
        renames = [
            Edit(map_offset(rename.start, edits), map_offset(rename.stop, edits), rename.new)
            for rename in retained_names
        ]
        return self._anonymize(apply_edits(self.proof.text, edits), renames)

    def anonymize_version(self, text: str) -> AnonymizedText:
        """Anonymise `text`, another version of the proof that has no syntax ranges."""
        header = self._find_header(text)
        return self._anonymize(text, [Edit(*header.span(1), HIDDEN_NAME)] if header else [])

    def anonymize_message(self, text: str) -> str:
        """Replace the theorem's name in `text`, an error message, goal or explanation."""
        may_leak = self._base_name in text or self._twin_placeholders
        return apply_edits(text, self._find_name_edits(text)) if may_leak else text

    def restore_name(self, text: str) -> str:
        """Return the declaration `text` with `lean_problem` replaced by the original name."""
        proof, text = self.proof, convert_crlf_to_lf(text).strip()
        statement = self.correct_proof.map_range(0, proof.body_start)
        if text.startswith(statement):
            return proof.text[: proof.body_start] + self.restore_recursive_calls(
                text[len(statement) :]
            )
        header = self._find_header(text)
        if header is None or header[1] != HIDDEN_NAME:
            return text
        original_name = proof.text[slice(*proof.own_names[0])]
        return (
            self._restore_twin_names(text[: header.start(1)])
            + original_name
            + self.restore_recursive_calls(text[header.end(1) :])
        )

    def restore_recursive_calls(self, code: str) -> str:
        call = next(iter(self._recursive_calls), self.proof.name)
        return _PLACEHOLDER.sub(
            lambda match: f".{self._base_name}" if match[1] or match[2] else call,
            self._restore_twin_names(code),
        )

    def _restore_twin_names(self, text: str) -> str:
        names = {placeholder: name for name, placeholder in self._twin_placeholders.items()}
        return apply_edits(text, _find_replacements(text, names))

    @staticmethod
    def _find_header(text: str) -> re.Match[str] | None:
        return _DECLARATION_HEADER.search(mask_comments(text))

    @cached_property
    def _recursive_calls(self) -> list[str]:
        """The source text of each recursive call that is not in field notation."""
        text = self.proof.text
        return [
            text[start:stop] for start, stop in self.proof.own_names[1:] if text[start - 1] != "."
        ]

    @cached_property
    def _unambiguous_spellings(self) -> set[str]:
        """The suffixes of the theorem's name that refer to nothing else in this proof."""
        name = self.proof.name
        parts = name.split(".")
        spellings = {".".join(parts[index:]) for index in range(len(parts))}
        # An unqualified name such as `symm` or `map` can also be a tactic, a function or an English
        # word.
        if (
            len(parts) > 1
            and "_" not in self._base_name
            and self._base_name not in self._recursive_calls
        ):
            spellings.discard(self._base_name)
        code = replace_comments(apply_edits(self.proof.text, self._name_edits), " ")
        ambiguous_spellings = {rename.new for rename in _find_occurrences(code, spellings)}
        return (spellings - ambiguous_spellings) | ({name} if len(parts) > 1 else set())

    @cached_property
    def _twin_placeholders(self) -> dict[str, str]:
        """The placeholder of each name that the theorem's attributes give to a twin."""
        text = self.proof.text
        return {text[edit.start : edit.stop]: edit.new for edit in _find_twin_name_edits(text)}

    @cached_property
    def _placeholders(self) -> dict[str, str]:
        """The placeholder of each spelling that is replaced wherever it occurs."""
        placeholders: dict[str, str] = {}
        code = replace_comments(self.proof.text[self.proof.own_names[0][1] :], " ")
        namespace = self.proof.name.rpartition(".")[0]
        for name, placeholder in self._twin_placeholders.items():
            spellings = {name, f"{namespace}.{name}"} if namespace else {name}
            # The proof may use an `existing` twin, or another constant with the same spelling.
            if not _find_occurrences(code, spellings):
                distinctive = (spelling for spelling in spellings if {"_", "."} & set(spelling))
                placeholders |= dict.fromkeys(distinctive, placeholder)
        return placeholders | dict.fromkeys(self._unambiguous_spellings, HIDDEN_NAME)

    def _find_name_edits(self, text: str) -> list[Edit]:
        return _find_replacements(text, self._placeholders)

    def _anonymize(self, text: str, renames: list[Edit]) -> AnonymizedText:
        twin_renames = _find_twin_name_edits(text)
        if twin_renames or text.count(self._base_name) > len(renames):
            for rename in (*twin_renames, *self._find_name_edits(text)):
                if not any(map(rename.overlaps, renames)):
                    renames.append(rename)
        return AnonymizedText(convert_crlf_to_lf(apply_edits(text, renames)), text, renames)


def _find_twin_name_edits(text: str) -> list[Edit]:
    """Return an edit for each twin's name in the attributes of the declaration `text`.

    The name follows the attribute's keyword and its options, which can contain further attributes:
    `@[to_additive existing (attr := simp, to_dual NAME) NAME]`.
    """
    code = mask_comments_and_literals(text) if "@[" in text else ""
    header = _DECLARATION_HEADER.search(code)
    modifiers = code[: header.start() if header else 0]
    if "@[" not in modifiers:
        return []
    group_ends, open_offsets = {}, []
    for bracket in re.finditer(r"\(|\)\s*", modifiers):
        if bracket[0] == "(":
            open_offsets.append(bracket.start())
        elif open_offsets:
            group_ends[open_offsets.pop()] = bracket.end()
    edits: list[Edit] = []
    for attribute in _TWIN_ATTRIBUTE.finditer(modifiers, modifiers.rindex("@[")):
        offset = attribute.end()
        while offset in group_ends:
            offset = group_ends[offset]
        if (name := _NAME.match(modifiers, offset)) and not name[0].isdigit():
            edits.append(Edit(*name.span(), f"{_TWIN_PLACEHOLDER}{len(edits) + 1}"))
    return edits


def _find_replacements(text: str, replacements: dict[str, str]) -> list[Edit]:
    """Return an edit for each identifier prefix in `text` that is a key of `replacements`."""
    occurrences = _find_occurrences(text, replacements) if replacements else []
    return [edit._replace(new=replacements[edit.new]) for edit in occurrences]


def _find_occurrences(text: str, spellings: Container[str]) -> list[Edit]:
    """Return the range of each identifier prefix in `text` that is in `spellings`.

    The `new` field of each result is the spelling that matched.
    """
    occurrences = []
    for match in _NAME.finditer(text):
        if text[match.start() - 1 : match.start()] == ".":
            continue
        prefix = _PREFIX.match(match[0])
        prefix_length = prefix.end() if prefix else 0
        name = match[0][prefix_length:]
        while name and name not in spellings:
            name = name.rpartition(".")[0]
        if name:
            occurrences.append(Edit(match.start(), match.start() + prefix_length + len(name), name))
    return occurrences

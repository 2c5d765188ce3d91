"""Label and phrase lookup over one paper's statements, shared by the extractors."""

from collections.abc import Collection, Iterator, Sequence

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from proofloom.papers.edges.references import find_references, map_labels_to_positions
from proofloom.papers.rows import StatementRow

#: Scripts from this code point on are written without spaces between words.
_FIRST_CJK_CHARACTER = "\u2e80"


class StatementIndex:
    def __init__(self, statements: Sequence[StatementRow]) -> None:
        self.statements = statements
        self.texts_without_proofs = [
            _join_paragraphs(statement["note"], statement["body"]) for statement in statements
        ]
        self.texts = [
            _join_paragraphs(text, statement["proof"])
            for text, statement in zip(self.texts_without_proofs, statements, strict=True)
        ]
        """The note, body and proof of each statement, as one line."""
        self.references = [list(find_references(text)) for text in self.texts]
        self.label_positions = map_labels_to_positions(statements)


def _join_paragraphs(*texts: str | None) -> str:
    """Return `texts` as one line. The parser has collapsed the whitespace within each paragraph."""
    return " ".join(filter(None, texts)).replace("\n\n", " ")


def find_mentions(
    phrases: Collection[str], texts: Sequence[str]
) -> Iterator[tuple[int, str, int, int]]:
    """Yield `(position, phrase, start, end)` for whole-word matches of `phrases` in `texts`.

    Only the first match of each phrase in a text is reported.
    """
    if not phrases:
        return
    patterns = list(phrases)
    search = AhoCorasick(
        patterns, MatchKind.LeftmostLongest, False, Implementation.NoncontiguousNFA
    ).find_matches_as_indexes
    for position, text in enumerate(texts):
        seen_indices = set()
        for index, start, end in search(text):
            if index not in seen_indices and _is_whole_word(text, start, end):
                seen_indices.add(index)
                yield position, patterns[index], start, end


def _is_whole_word(text: str, start: int, end: int) -> bool:
    before, after = text[start - 1 : start], text[end : end + 1]
    if text[start].isalpha() and (_is_word_character(before) or before in ("\\", "-", ":")):
        return False
    return not (text[end - 1].isalnum() and (_is_word_character(after) or after == "-"))


def _is_word_character(character: str) -> bool:
    return character.isalnum() and character < _FIRST_CJK_CHARACTER


def get_case_variants(phrase: str) -> set[str]:
    return {phrase, phrase[0].upper() + phrase[1:], phrase.lower()}

"""The spelling in which paper filters compare titles and authors."""

import re
import unicodedata

import pyarrow as pa
from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from proofloom.papers.citations.plain_text import to_plain_text
from proofloom.papers.latex.kinds import fold_case_and_accents
from proofloom.search.text.spelling import normalize_spelling

#: A column of a lookup query whose name has this prefix is stored after `fold_filter_text`.
FOLDED_PREFIX = "folded_"

_ASCII_FOLDER = TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.ascii_fold()).build()


def fold_filter_text(text: str) -> str:
    r"""Return `text` in lower case, without accents, LaTeX markup or typographic punctuation.

    arXiv's metadata keeps LaTeX such as `Poincar\'e`. Letters such as `ø` and `ł` have no Unicode
    decomposition, so they are folded as in the search index.
    """
    text = to_plain_text(text)
    if not text.isascii():
        unaccented = fold_case_and_accents(normalize_spelling(text))
        text = "".join(_ASCII_FOLDER.analyze(unicodedata.normalize("NFC", unaccented)))
    return re.sub("--+", "-", text.lower())


def fold_columns(rows: pa.RecordBatchReader) -> pa.RecordBatchReader:
    """Return `rows` with `fold_filter_text` applied to each column named `FOLDED_PREFIX`…"""

    def fold_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = [
            pa.array(map(fold_filter_text, column.to_pylist()), column.type)
            if name.startswith(FOLDED_PREFIX)
            else column
            for name, column in zip(batch.schema.names, batch.columns, strict=True)
        ]
        return pa.RecordBatch.from_arrays(columns, schema=batch.schema)

    return pa.RecordBatchReader.from_batches(rows.schema, map(fold_batch, rows))

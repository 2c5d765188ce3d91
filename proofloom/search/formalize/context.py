"""Selection of the declarations for the prompt, and of the corpus that drafts import."""

from collections import Counter
from collections.abc import Collection, Iterable

from proofloom.core.errors import InvalidInputError
from proofloom.core.storage import Storage
from proofloom.search.engine import Engine, SearchResult
from proofloom.settings.formalize import FormalizeSettings
from proofloom.warehouse.corpus_registry import Revision, read_corpora

#: Retrieve this multiple of `formalize.context`, since the draft may not import every result.
OVERFETCH_FACTOR = 4


def retrieve_declarations(
    engine: Engine, settings: FormalizeSettings, text: str, excluded: Collection[str] = ()
) -> list[SearchResult]:
    """Return the matches for `text`, best first, except the names or ids in `excluded`.

    `engine` must be filtered to `formality="formal"`.
    """
    results = engine.search(text, OVERFETCH_FACTOR * settings.context)
    return [match for match in results if match.name not in excluded and match.id not in excluded]


def select_target_corpus(
    storage: Storage, settings: FormalizeSettings, results: Iterable[SearchResult]
) -> Revision | None:
    """Return `settings.corpus`, or else the compiled corpus with the most `results`.

    None means Lean's core library.
    """
    latest_revisions = (history[-1] for history in read_corpora(storage).values())
    compiled = {r.corpus: r for r in latest_revisions if r.kind in ("core", "lake")}
    if settings.corpus:
        if settings.corpus not in compiled:
            raise InvalidInputError(
                f"{settings.corpus!r} is not a Lean library that `add lean` registered. "
                f"Registered libraries: {', '.join(compiled) or '-'}"
            )
        return compiled[settings.corpus]
    result_counts = Counter(result.id.partition(":")[0] for result in results)
    return max(compiled.values(), key=lambda revision: result_counts[revision.corpus], default=None)

"""A reference to one stored partition of an asset."""

from typing import NamedTuple


class PartitionRef(NamedTuple):
    """A stored partition, with the corpus, revision or training run that views list it under."""

    asset: str
    partition: str
    corpus: str | None = None
    revision: str | None = None
    training_run: str | None = None

"""Decides whether one arXiv version of a paper may replace another."""

#: The version of a download that specified none: the newest at download time.
LATEST = "latest"


def find_version_conflict(
    paper_id: str, stored_version: str, incoming_version: str, in_bulk: bool
) -> str | None:
    """Return why version `incoming_version` must not replace `stored_version`, or None if it may.

    A version is `vN`, `LATEST`, or empty if unknown. `in_bulk` marks a member of a bulk tar.
    """
    if not stored_version or incoming_version == LATEST or not (incoming_version or in_bulk):
        return None
    if not incoming_version:
        cause = f"a bulk tar's copy may be older than the stored version ({stored_version})"
    elif stored_version == LATEST:
        cause = (
            f"{incoming_version} may be older than the stored version, the latest when downloaded"
        )
    elif int(incoming_version[1:]) < int(stored_version[1:]):
        cause = f"{incoming_version} is older than the stored {stored_version}"
    else:
        return None
    return f"{cause}. To replace it, first run `proofloom remove paper {paper_id}`"

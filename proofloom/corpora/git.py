"""Check out git remotes into the user's cache, and read earlier versions of files."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from filelock import FileLock

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError
from proofloom.core.files import write_atomically
from proofloom.core.hashing import digest_values
from proofloom.core.machine import get_cache_directory
from proofloom.core.terminal import show_spinner

_URL = re.compile(r"(https?|ssh|git|file)://\S+|\w[\w.-]*@\w[\w.-]*:\S+")
#: The timeout of `git ls-remote`.
LIST_TAGS_TIMEOUT_SECONDS = 30
_DEFAULT_BRANCH = "refs/proofloom/default"
#: Without `--update-shallow`, git skips the refs of a shallow remote and still exits with 0.
_FETCH_OPTIONS = ("--force", "--prune", "--update-shallow")
_RAW_DIFF_OPTIONS = ("--raw", "-z", "--no-abbrev", "--find-renames", "--relative")
#: Git sets these inside a hook, where they would point every command at the hook's repository.
_REPOSITORY_VARIABLES = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"}


class FileVersion(NamedTuple):
    path: str
    """The file's current path, even if it was renamed since."""
    commit: str
    """The last commit that contained this version."""
    blob: str


def is_url(source: str) -> bool:
    return bool(_URL.fullmatch(source))


def _reject_url_credentials(url: str) -> None:
    if url.startswith("http") and "@" in urlsplit(url).netloc:
        raise InvalidInputError(
            "The URL contains credentials, which would be stored. Use a git credential helper."
        )


def list_remote_tags(url: str) -> list[str]:
    """Return the tag names of the remote at `url`, without fetching any object."""
    _reject_url_credentials(url)
    listing = _run_git(
        get_cache_directory("git"),
        "ls-remote",
        "--tags",
        "--refs",
        "--",
        url,
        timeout=LIST_TAGS_TIMEOUT_SECONDS,
    )
    return [line.partition("\trefs/tags/")[2] for line in os.fsdecode(listing).splitlines()]


def resolve_commit(url: str, revision: str | None) -> str:
    """Return the commit that `revision` (a branch, tag or hash) currently names in the remote."""
    _reject_url_credentials(url)
    if revision is not None and not re.fullmatch(r"[^\s-]\S*", revision):
        raise InvalidInputError(f"{revision!r} is not a branch, a tag or a commit")
    mirror = _get_mirror_directory(url)
    # The mirror's own HEAD is git's initial branch, whichever branch the remote has checked out.
    name = re.sub(r"^(HEAD|@)(?=$|[~^])", _DEFAULT_BRANCH, revision or "HEAD")
    with FileLock(f"{mirror}.lock"):
        if not (
            revision and re.fullmatch("[0-9a-f]{40}", revision) and _find_commit(mirror, revision)
        ):
            _run_git(mirror, "init", "--bare", "--quiet")
            # Checkouts share the mirror's objects, so garbage collection must stay off.
            _run_git(mirror, "config", "gc.auto", "0")
            refspecs = ["refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"]
            refspecs += [f"HEAD:{_DEFAULT_BRANCH}"] if name.startswith(_DEFAULT_BRANCH) else []
            with show_spinner(f"Fetching {url}"):
                _run_git(mirror, "fetch", *_FETCH_OPTIONS, "--", url, *refspecs)
        commit = _find_commit(mirror, name)
    if not commit:
        raise InvalidInputError(f"{url} has no branch, tag or commit named {revision!r}")
    return commit


def ensure_checkout(url: str, commit: str) -> Path:
    """Return the directory in which `commit` is checked out, creating it if necessary.

    Each commit has a separate directory, so that runs on two revisions do not interfere.
    """
    mirror = _get_mirror_directory(url)
    directory = mirror.with_name(commit)
    if not directory.exists():
        resolve_commit(url, commit)
        with FileLock(f"{mirror}.lock"):
            if not directory.exists():
                with write_atomically(directory, mirror.with_name("partial")) as clone:
                    _run_git(mirror, "clone", "--shared", "--no-checkout", "--", ".", str(clone))
                    # Mathlib's cache tool reads the remote to tell which builds to fetch.
                    _run_git(clone, "remote", "set-url", "--", "origin", url)
                    _run_git(clone, "-c", "core.autocrlf=false", "checkout", "--detach", commit)
    return directory


def describe_head(directory: Path) -> str:
    """Return the tag or short hash of HEAD in `directory`, or "" outside a repository."""
    if not shutil.which("git"):
        return ""
    tag = _run_git_unchecked(directory, "describe", "--tags", "--exact-match").stdout
    return os.fsdecode(
        tag or _run_git_unchecked(directory, "rev-parse", "--short=9", "HEAD").stdout
    ).strip()


def iter_earlier_versions(directory: Path, commit_count: int) -> Iterator[FileVersion]:
    """Yield the replaced and deleted versions of Lean files, newest first.

    This covers uncommitted edits and the last `commit_count` commits.
    """
    head = _find_commit(directory, "HEAD")
    if not head:
        raise InvalidInputError(f"{directory} has no git history")
    uncommitted_changes = _run_git(directory, "diff", *_RAW_DIFF_OPTIONS, head, "--", "*.lean")
    log = _run_git(
        directory,
        *("log", *_RAW_DIFF_OPTIONS, "--first-parent", "-m", "--no-show-signature", "--format=%P"),
        *(f"--max-count={commit_count}", head),
    )
    return _parse_replaced_versions(uncommitted_changes + log, head)


def iter_versions_at_tag(url: str, commit: str, tag: str) -> Iterator[FileVersion]:
    """Yield the Lean files' versions at `tag` that differ at `commit`. Both must be fetched."""
    changes = _run_git(
        _get_mirror_directory(url),
        "diff",
        *_RAW_DIFF_OPTIONS,
        f"refs/tags/{tag}",
        commit,
        "--",
        "*.lean",
    )
    return _parse_replaced_versions(changes, tag)


def list_changed_paths(url: str, old_commit: str, new_commit: str) -> list[str] | None:
    """Return the paths that differ between the commits, or None if one is not in the mirror."""
    arguments = ("diff", "--name-only", "-z", "--no-renames", old_commit, new_commit, "--")
    result = _run_git_unchecked(_get_mirror_directory(url), *arguments)
    return None if result.returncode else os.fsdecode(result.stdout).split("\0")[:-1]


def read_file(url: str, commit: str, path: str) -> bytes:
    """Return the content of `path` at the fetched `commit`, which is empty if it does not exist."""
    mirror = _get_mirror_directory(url)
    return _run_git_unchecked(mirror, "cat-file", "blob", f"{commit}:{path}").stdout


def _parse_replaced_versions(changes: bytes, parent: str) -> Iterator[FileVersion]:
    current_paths: dict[str, str] = {}
    fields = iter(os.fsdecode(changes).split("\0"))
    for field in fields:
        if not field.lstrip().startswith(":"):
            parent = field.strip().partition(" ")[0] or parent
            continue
        _, _, blob, _, status = field.split()
        old_path = next(fields)
        new_path = next(fields) if status[0] in "RC" else old_path
        if status[0] in "MRD":
            current_paths[old_path] = current_paths.get(new_path, new_path)
            yield FileVersion(current_paths[old_path], parent, blob)


def read_blobs(directory: Path, blobs: Iterable[str]) -> Iterator[bytes]:
    command = ["git", "-C", str(directory), "cat-file", "--batch"]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, env=_build_git_environment()
    ) as process:
        assert process.stdin and process.stdout
        for blob in blobs:
            process.stdin.write(f"{blob}\n".encode())
            process.stdin.flush()
            header = process.stdout.readline().split()
            if header[1:2] != [b"blob"]:
                raise EnvironmentSetupError(
                    f"The repository at {directory} lacks the object {blob}"
                )
            yield process.stdout.read(int(header[2]) + 1)[:-1]


def query_git(directory: Path, *arguments: str) -> str:
    """Return the output of a read-only git command, which is empty if the command fails."""
    result = _run_git_unchecked(directory, "-c", "core.quotePath=false", *arguments)
    return "" if result.returncode else result.stdout.decode(errors="replace")


def _get_mirror_directory(url: str) -> Path:
    return get_cache_directory("git", digest_values(url), "mirror")


def _find_commit(directory: Path, name: str) -> str:
    arguments = ("--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return _run_git_unchecked(directory, "rev-parse", *arguments).stdout.decode().strip()


def _build_git_environment() -> dict[str, str]:
    inherited = {
        name: text for name, text in os.environ.items() if name not in _REPOSITORY_VARIABLES
    }
    # An empty mirror is not a repository yet, so git would search its parent directories.
    return inherited | {
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_CEILING_DIRECTORIES": str(get_cache_directory("git")),
    }


def _run_git_unchecked(
    directory: Path, *arguments: str, timeout: float | None = None
) -> subprocess.CompletedProcess[bytes]:
    try:
        command = ["git", "-C", str(directory), *arguments]
        return subprocess.run(
            command, capture_output=True, env=_build_git_environment(), timeout=timeout
        )
    except subprocess.TimeoutExpired as error:
        raise EnvironmentSetupError(f"`git {arguments[0]}` timed out after {timeout} s") from error
    except FileNotFoundError as error:
        raise EnvironmentSetupError("The program `git` is not installed") from error


def _run_git(directory: Path, *arguments: str, timeout: float | None = None) -> bytes:
    result = _run_git_unchecked(directory, *arguments, timeout=timeout)
    if result.returncode:
        cause = result.stderr.decode(errors="replace").strip()
        raise EnvironmentSetupError(f"`git {arguments[0]}` failed: {cause}")
    return result.stdout

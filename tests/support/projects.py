"""Builders of small Lake projects and git repositories."""

import subprocess


def write_files(directory, files):
    """Write `{relative path: text}`. A text of None removes the file."""
    for name, text in files.items():
        file = directory / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            file.unlink()
        else:
            file.write_bytes(text.encode())
    return directory


def write_project(directory, files, *, name="demo", settings=""):
    """Write a Lake project with one library per top-level name among the `.lean` `files`.

    `settings` is TOML that follows the package name, such as `[leanOptions]` or `[[require]]`.
    """
    roots = {path.split("/")[0].removesuffix(".lean") for path in files if path.endswith(".lean")}
    libraries = "".join(f'\n[[lean_lib]]\nname = "{root}"\n' for root in sorted(roots))
    lakefile = f'name = "{name}"\n{settings}\n{libraries}'
    return write_files(directory, {"lakefile.toml": lakefile, ".gitignore": ".lake\n", **files})


def run_git(directory, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    command = ["git", "-C", directory, *identity, "-c", "commit.gpgsign=false", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit_files(directory, files=None):
    """Write `files`, commit everything in `directory`, and return the commit hash."""
    write_files(directory, files or {})
    run_git(directory, "init", "--quiet", "--initial-branch=main")
    run_git(directory, "add", "--all")
    run_git(directory, "commit", "--quiet", "--message=Change")
    return run_git(directory, "rev-parse", "HEAD")

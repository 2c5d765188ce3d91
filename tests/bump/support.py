"""Helpers for the tests that run `bump` on a project."""

import re

from tests.support.projects import write_project


def write_dependent_project(directory, library, files, options="autoImplicit = false"):
    require = f'[leanOptions]\n{options}\n[[require]]\nname = "lib"\npath = "{library}"'
    return write_project(directory, files, settings=require)


def split_versions(text):
    """Return `text` with the old and with the new side of each `«old→new»`."""
    return [re.sub("«(.*?)→(.*?)»", group, text, flags=re.S) for group in (r"\1", r"\2")]

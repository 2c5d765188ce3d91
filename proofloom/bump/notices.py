"""Report a finished file's remaining warnings, and its uses of names whose meaning changed."""

import re
from collections.abc import Iterator

from proofloom.bump.records import Notice
from proofloom.bump.successors import SuccessorIndex
from proofloom.fix.commands import NAME, split_commands
from proofloom.fix.records import FileResult

_LINTER = re.compile(r"This linter can be disabled with `set_option (\S+)")


def iter_notices(result: FileResult, file: str, successors: SuccessorIndex) -> Iterator[Notice]:
    """Yield the notices of `result`, and record its replaced lemmas in `successors`."""
    for finding in result.findings:
        if description := successors.learn_from_repair(finding):
            yield Notice(file, finding.line, description)
    for warning in result.warnings:
        if not warning.reports_sorry:
            message, linter = warning.message.partition("\n\n")[0], None
            if "deprecated" not in message and (match := _LINTER.search(warning.message)):
                linter = match[1]
            yield Notice(file, warning.line or 1, message, linter)
    unreported, line = dict(successors.restated_definitions), 1
    text = result.source_file.target.data.decode(errors="surrogateescape")
    for command in split_commands(text) if unreported else ():
        for match in NAME.finditer(command.code):
            full_names = command.scope.list_full_names(match[0])
            name = next((name for name in full_names if name in unreported), None)
            if name and not command.is_in_proof(match.start()):
                line_offset = command.text.count("\n", 0, match.start())
                yield Notice(file, line + line_offset, unreported.pop(name))
        line += command.text.count("\n")

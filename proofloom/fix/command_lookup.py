"""Identify the command that contains an error outside any proof."""

from proofloom.fix.commands import Command, split_commands

_DECLARATION_KINDS = {
    **dict.fromkeys(("def", "abbrev", "opaque"), "definition"),
    **dict.fromkeys(("theorem", "lemma"), "theorem"),
    **{word: word for word in ("instance", "structure", "class", "axiom")},
    "inductive": "inductive type",
}


def find_command_keyword(text: str) -> str:
    """Return the keyword of the command `text`, after its modifiers and any `… in` before it."""
    return Command(text).keyword


def _find_command(text: str, offset: int) -> Command:
    """Return the command of `text` at `offset`. In a `mutual` block, return the declaration."""
    for command in split_commands(text):
        if offset < len(command.text):
            break
        offset -= len(command.text)
    if command.head and command.keyword == "mutual" and offset > command.head.end("keyword"):
        start = command.head.end("keyword")
        return _find_command(f"section{command.text[start:]}", len("section") + offset - start)
    return command


def describe_command_at(data: bytes, offset: int) -> tuple[str | None, str]:
    """Return the declared name (or None) and a description of the command at byte `offset`."""
    text, prefix = (part.decode("utf-8-sig", errors="replace") for part in (data, data[:offset]))
    command = _find_command(text, len(prefix))
    if not command.head:
        return None, "text that starts no command"
    keyword, name = command.keyword, command.head["name"]
    if keyword in _DECLARATION_KINDS and name:
        return name, f"the {_DECLARATION_KINDS[keyword]} `{name}`"
    is_anonymous = keyword in ("instance", "example")
    return None, f"an {keyword}" if is_anonymous else f"the `{keyword}` command"


def explain_outside_error(message: str, command_description: str) -> str:
    """Return why the search does not repair the error `message` of a command."""
    if "This linter can be disabled with" in message:
        return (
            f"`warningAsError` makes an error of a linter's warning on {command_description}. "
            "In a Lake project, `proofloom bump` applies the edits that linters suggest."
        )
    return f"The error is in {command_description}, outside the proofs that can be repaired."

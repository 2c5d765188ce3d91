"""Search the current sources of the libraries that a project imports."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache, cached_property
from pathlib import Path

from proofloom.bump.instances import can_provide
from proofloom.bump.libraries import DECLARED_NAME, build_pathspec, to_git_argument, to_module_name
from proofloom.corpora.git import query_git
from proofloom.fix.commands import PROOF_KEYWORDS, Command, get_last_component, split_commands
from proofloom.lean_env.syntax import mask_comments

#: A text that occurs in more files does not identify a declaration.
MAX_MATCHING_FILES = 20
MIN_SHARED_LINE_LENGTH = 12
MAX_SHARED_LINES = 4
MAX_SIMILAR_DEFINITIONS = 2
#: The similarity of two definitions is their share of common tokens, plus 1 for equal signatures.
MIN_SIMILARITY = 0.7


def _iter_commands(directory: Path, paths: Iterable[str]) -> Iterator[tuple[str, Command]]:
    """Yield each command of the files at `paths`, with its module."""
    for path in sorted(paths):
        for command in split_commands((directory / path).read_text("utf-8", "replace")):
            yield to_module_name(path), command


def _is_usable(command: Command) -> bool:
    return not re.search("deprecated|private", command.code[: command.keyword_offset])


def _get_native_symbol(command: Command) -> str | None:
    attribute = re.search(
        r'\bextern "(\w+)"', mask_comments(command.text)[: command.keyword_offset]
    )
    return attribute[1] if attribute else None


class LibrarySources:
    """The current sources in `directories`, each of which is the root of module names."""

    def __init__(self, directories: Sequence[Path]) -> None:
        self._directories = directories
        self.list_functions_returning = cache(self._list_functions_returning)
        self.list_theorems_concluding = cache(self._list_theorems_concluding)
        self.list_similar_definitions = cache(self._list_similar_definitions)
        self.list_native_bindings = cache(self._list_native_bindings)
        self.list_namesakes = cache(self._list_namesakes)

    def _grep(self, directory: Path, *arguments: str) -> list[str]:
        pathspec = build_pathspec("")
        output = query_git(
            directory, "grep", "--no-index", "-I", *map(to_git_argument, arguments), *pathspec
        )
        return output.split("\n")[:-1]

    def iter_declarations(self, full_names: Sequence[str]) -> Iterator[tuple[str, Command]]:
        """Yield the module and the command of each declaration of one of `full_names`."""
        return (pair for pair in self._iter_namesakes(full_names) if pair[1].name in full_names)

    def _list_namesakes(self, full_name: str) -> list[Command]:
        return [command for _, command in self._iter_namesakes([full_name])]

    def find_declaration(self, full_name: str) -> Command | None:
        return next((c for c in self.list_namesakes(full_name) if c.name == full_name), None)

    def _list_theorems_concluding(self, conclusion: str) -> list[str]:
        """Return the theorems whose conclusion is the text `conclusion`, unless it is common."""
        paths = {path: self._grep(path, "-lF", "-e", conclusion) for path in self._directories}
        if sum(map(len, paths.values())) > MAX_MATCHING_FILES:
            return []
        return [
            command.name
            for directory, matches in paths.items()
            for _, command in _iter_commands(directory, matches)
            if command.name and conclusion in command.text and command.conclusion == conclusion
        ]

    def _list_similar_definitions(self, old: Command) -> list[str]:
        """Return the other definitions that resemble `old` most.

        They are in or under its namespace, or have its last component. They are looked for in the
        files that share an uncommon line with `old`.
        """
        content = old.code[old.head.end() : old.end_offset] if old.head else ""
        lines = [line.strip() for line in re.split(r"\n|:=", content)]
        lines = [line for line in lines if len(line) >= MIN_SHARED_LINE_LENGTH][:MAX_SHARED_LINES]
        scores = {}
        for directory in self._directories:
            matches = (self._grep(directory, "-lF", "-e", line) for line in lines)
            paths = {path for m in matches if len(m) <= MAX_MATCHING_FILES for path in m}
            for _, command in _iter_commands(directory, paths):
                name = command.name or ""
                is_near = f".{name}".startswith(f".{old.scope.namespace}.".replace("..", "."))
                is_near |= get_last_component(name) == get_last_component(old.name or "")
                is_usable = name != old.name and _is_usable(command)
                if name and is_near and is_usable and command.keyword not in PROOF_KEYWORDS:
                    matcher = SequenceMatcher(None, old.content_tokens, command.content_tokens)
                    scores[name] = matcher.ratio() + (
                        command.signature.split() == old.signature.split()
                    )
        names = sorted(scores, key=lambda name: -scores[name])[:MAX_SIMILAR_DEFINITIONS]
        return [name for name in names if scores[name] >= MIN_SIMILARITY]

    def _list_native_bindings(self, old: Command) -> list[str]:
        """Return the other definitions that `@[extern]` binds to the same C function as `old`.

        An `opaque` binding is left out, because no proof can unfold it.
        """
        if not (symbol := _get_native_symbol(old)):
            return []
        return [
            command.name
            for _, command in self._iter_matching_commands(f'extern "{symbol}"')
            if command.name and command.name != old.name and _is_usable(command)
            if command.keyword != "opaque" and _get_native_symbol(command) == symbol
        ]

    def _iter_namesakes(self, full_names: Sequence[str]) -> Iterator[tuple[str, Command]]:
        """Yield each declaration, in any namespace, that ends as one of `full_names` does."""
        components = set(map(get_last_component, full_names))
        patterns = [argument for component in components for argument in ("-e", component)]
        for directory in self._directories if components else ():
            lines = (line.partition("\0") for line in self._grep(directory, "-zF", *patterns))
            paths = {
                path
                for path, _, text in lines
                if components.intersection(map(get_last_component, DECLARED_NAME.findall(text)))
            }
            for module, command in _iter_commands(directory, paths):
                if command.name and get_last_component(command.name) in components:
                    yield module, command

    def _iter_matching_commands(self, pattern: str) -> Iterator[tuple[str, Command]]:
        """Yield the commands of each file that matches the extended regular expression."""
        for directory in self._directories:
            yield from _iter_commands(directory, self._grep(directory, "-lE", pattern))

    def _list_functions_returning(self, type_name: str) -> list[str]:
        """Return the full names of the definitions whose result has the type `type_name`."""
        pattern = rf"(:|→) +([A-Za-z.]+\.)?{re.escape(get_last_component(type_name))} *(:=|$)"
        return [
            command.name
            for _, command in self._iter_matching_commands(pattern)
            if command.name and command.keyword == "def" and command.has_result_type(type_name)
        ]

    def iter_tactic_modules(self, tactic: str) -> Iterator[str]:
        """Yield the modules that declare the syntax of a tactic that starts with `tactic`."""
        literal = f'" ?{re.escape(tactic)} ?"'
        for module, command in self._iter_matching_commands(literal):
            is_syntax = command.keyword in ("syntax", "macro", "elab")
            start = command.code.find('"', command.keyword_offset)
            starts_with_tactic = re.compile(literal).match(command.text, start)
            if is_syntax and starts_with_tactic and re.search(r":\s*tactic\b", command.code):
                yield module

    def list_instances(self, missing: Sequence[str]) -> list[tuple[str, Command]]:
        """Return the module and the command of each instance that may provide `missing`."""
        class_name, *constants = map(re.escape, missing)
        pattern = rf"instance.*[ .]H?{class_name} .*\b({'|'.join(constants)})\b"
        return [
            pair for pair in self._iter_matching_commands(pattern) if can_provide(pair[1], missing)
        ]

    @cached_property
    def backward_options(self) -> dict[str, int]:
        """Each `backward.*` option with its non-default value, and how often the sources set it."""
        registrations, uses = [], Counter[str]()
        for directory in self._directories:
            text = "\n".join(self._grep(directory, "-h", "-A2", "-F", "option backward."))
            uses.update(re.findall(r"set_option (backward\.\S+ \w+)", text))
            pattern = r"register_\w*option (backward\.\S+) : Bool := \{\s*defValue := (\w+)"
            registrations += re.findall(pattern, text)
        settings = (f"{name} {str(value != 'true').lower()}" for name, value in registrations)
        return {setting: uses[setting] for setting in settings}

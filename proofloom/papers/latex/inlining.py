"""Caches the full expansion of macros that only abbreviate notation, which most calls are of."""

import re
from collections.abc import Callable, Mapping

from proofloom.papers.latex.macros import Macro
from proofloom.papers.latex.stream import find_group_end
from proofloom.papers.latex.text import COMMAND, TOKEN_BOUNDARY

_MAX_LENGTH, _MAX_DEPTH = 500, 8
#: An undefined command with such a name may be interpreted, or be defined without notice.
_SPECIAL_NAME = re.compile(r"if|new|\x01|.*@")


def skip_command() -> None:
    r"""Do nothing. This is the meaning of commands such as `\relax`."""


class MacroInliner:
    def __init__(
        self, meanings: Mapping[str, object], is_expandable: Callable[[str, Macro], bool]
    ) -> None:
        self.inlined_macros: dict[str, Macro | None] = {}
        """The results of `inline_macro`, by name."""
        self._meanings = meanings
        self._is_expandable = is_expandable
        self._used_names: set[str] = set()

    def invalidate(self, name: str) -> None:
        """Discard the results if they depend on the meaning of `name`."""
        if name in self._used_names:
            self.inlined_macros.clear()
            self._used_names.clear()

    def inline_macro(self, name: str, macro: Macro, depth: int = 0) -> Macro | None:
        """Return `macro` with a body that has no command to interpret, or None if it needs one."""
        if name in self.inlined_macros:
            return self.inlined_macros[name]
        # This entry also ends a recursion.
        self.inlined_macros[name] = None
        self._used_names.add(name)
        if (
            depth < _MAX_DEPTH
            and len(macro.body) <= _MAX_LENGTH
            and find_group_end(f"{{{macro.body}}}", 0) == len(macro.body) + 2
            and self._is_expandable(name, macro)
            and macro.is_readable
            and (body := self._inline_commands(macro.body, depth)) is not None
            and len(body) <= _MAX_LENGTH
        ):
            self.inlined_macros[name] = Macro(body, macro.parameters)
        return self.inlined_macros[name]

    def _inline_commands(self, body: str, depth: int) -> str | None:
        parts = COMMAND.split(body)
        for index in range(1, len(parts), 2):
            if (text := self._inline_command(parts[index], depth)) is None:
                return None
            parts[index] = text
        return "".join(parts)

    def _inline_command(self, name: str, depth: int) -> str | None:
        self._used_names.add(name)
        meaning = self._meanings.get(name)
        if meaning is None:
            return None if _SPECIAL_NAME.match(name) else "\\" + name
        if meaning is skip_command:
            return TOKEN_BOUNDARY
        if isinstance(meaning, Macro) and not meaning.parameters and "#" not in meaning.body:
            macro = self.inline_macro(name, meaning, depth + 1)
            return TOKEN_BOUNDARY + macro.body + TOKEN_BOUNDARY if macro else None
        return None

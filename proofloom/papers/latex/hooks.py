"""Handles code that is attached to the document, an environment or a command, to run later."""

import re
from functools import partial

from proofloom.papers.latex.engine import Command, TexEngine
from proofloom.papers.latex.macros import Macro
from proofloom.papers.latex.text import TOKEN_BOUNDARY, format_command, get_command_name

BEGIN_DOCUMENT, END_DOCUMENT = "begindocument", "enddocument"

_COMMAND_HOOK = re.compile(r"cmd/(.+)/(before|after)")
_DOCUMENT_HOOKS = {
    "AtBeginDocument": BEGIN_DOCUMENT,
    "AtEndPreamble": BEGIN_DOCUMENT,
    "AfterPreamble": BEGIN_DOCUMENT,
    "AfterEndPreamble": BEGIN_DOCUMENT,
    "AtEndDocument": END_DOCUMENT,
}
_ENVIRONMENT_HOOKS = {
    "BeforeBeginEnvironment": "before",
    "AtBeginEnvironment": "begin",
    "AtEndEnvironment": "end",
    "AfterEndEnvironment": "after",
}
_EXTENDING_COMMANDS = """
    appto gappto eappto xappto csappto csgappto g@addto@macro addto apptocmd xapptocmd
    preto gpreto epreto xpreto cspreto csgpreto pretocmd xpretocmd
"""


class HookHandler:
    """Stores hooks under the LaTeX kernel's names, such as `env/lemma/begin`."""

    def __init__(self, tex: TexEngine) -> None:
        self.tex = tex
        self.input = tex.input
        self.hooks: dict[str, list[str]] = {}
        self._single_use_hooks: dict[str, list[str]] = {}
        commands: dict[str, Command] = {
            name: partial(self._extend_command, name) for name in _EXTENDING_COMMANDS.split()
        }
        for name, hook in _DOCUMENT_HOOKS.items():
            commands[name] = partial(self._read_hook_code, hook)
        for name, event in _ENVIRONMENT_HOOKS.items():
            commands[name] = partial(self._read_environment_hook, event)
        commands |= {
            "AddToHook": partial(self._handle_add_to_hook, False),
            "AddToHookNext": partial(self._handle_add_to_hook, True),
            "AtEndOfClass": lambda: self.input.push(self.input.read_required()),
            "AtEndOfPackage": lambda: self.input.push(self.input.read_required()),
            "patchcmd": self._patch_command,
            "xpatchcmd": self._patch_command,
        }
        tex.install_commands(commands)

    def add_code(self, hook: str, code: str) -> None:
        self.hooks.setdefault(hook, []).append(code)

    def pop_code(self, hook: str) -> str:
        """Remove and return the code of `hook`."""
        return TOKEN_BOUNDARY.join(self.hooks.pop(hook, ()))

    def run_environment_hook(self, environment: str, event: str) -> None:
        """Run the code for `event` of `environment`, and discard its output, which is layout."""
        if self.hooks and (codes := self.hooks.get(hook := f"env/{environment}/{event}")):
            code = TOKEN_BOUNDARY.join(codes)
            # Unregistered while it runs, since it may use the same environment.
            del self.hooks[hook]
            single_use_codes = self._single_use_hooks.pop(hook, ())
            self.tex.expand_text(code)
            self.hooks.setdefault(hook, [])[:0] = (
                item for item in codes if item not in single_use_codes
            )

    def _read_hook_code(self, hook: str) -> None:
        self.input.read_optional()
        self.add_code(hook, self.input.read_required())

    def _read_environment_hook(self, event: str) -> None:
        self.input.read_optional()
        self._read_hook_code(f"env/{self.tex.read_expanded_argument()}/{event}")

    def _handle_add_to_hook(self, is_single_use: bool) -> None:
        hook = self.tex.read_expanded_argument()
        self.input.read_optional()
        code = self.input.read_required()
        if hook.startswith((BEGIN_DOCUMENT, END_DOCUMENT)):
            self.add_code(hook.partition("/")[0], code)
        elif hook.startswith("env/"):
            self.add_code(hook, code)
            if is_single_use:
                self._single_use_hooks.setdefault(hook, []).append(code)
        elif (match := _COMMAND_HOOK.fullmatch(hook)) and not is_single_use:
            command = r"\gpreto" if match[2] == "before" else r"\gappto"
            patch = f"{command}{format_command(match[1])}{{{code}}}"
            # LaTeX patches commands after the preamble, which may still redefine them.
            if self.tex.in_body:
                self.input.push(patch)
            else:
                self.add_code(BEGIN_DOCUMENT, patch)
        else:
            self.tex.uncertainty.flag_code(code, f"the hook {hook} is not interpreted")

    def _extend_command(self, kind: str) -> None:
        tex = self.tex
        name = (
            tex.read_expanded_argument()
            if kind.startswith("cs")
            else get_command_name(self.input.read_required())
        )
        code = self.input.read_required()
        if kind.endswith("cmd"):
            self.input.read_required(), self.input.read_required()
        elif kind[0] in "ex":
            code = tex.expand_text(code)
        meaning, is_prefix = tex.meanings.get(name), "pre" in kind
        if meaning is None and kind != "addto" and not kind.endswith("cmd") and "@" in name:
            # A list that the kernel or a package would have initialised, such as `\input@path`.
            tex.uncertainty.flag_code(code, rf"the code added to \{name} is not interpreted")
            meaning = Macro("")
        elif meaning is None and kind.endswith(("appto", "preto")) and name not in ("maketitle",):
            meaning = Macro("")
        elif meaning is not None and not isinstance(meaning, Macro) and is_prefix:
            tex.meanings["@unpatched@" + name] = meaning
            meaning = Macro(format_command("@unpatched@" + name))
        if isinstance(meaning, Macro):
            parts = (code, meaning.body) if is_prefix else (meaning.body, code)
            self._replace_body(name, meaning, TOKEN_BOUNDARY.join(parts))
        else:
            tex.uncertainty.flag_code(code, rf"the code added to \{name} is not interpreted")

    def _patch_command(self) -> None:
        self.input.read_optional()
        token, old_code, new_code, _, _ = (self.input.read_required() for _ in range(5))
        name = get_command_name(token)
        macro = self.tex.meanings.get(name)
        if isinstance(macro, Macro) and old_code in macro.body:
            self._replace_body(name, macro, macro.body.replace(old_code, new_code, 1))
        else:
            reason = rf"the patch of \{name} is not interpreted"
            self.tex.uncertainty.flag_code(f"{old_code} {new_code}", reason)

    def _replace_body(self, name: str, macro: Macro, body: str) -> None:
        self.input.charge_budget(len(body))
        self.tex.define_command(name, Macro(body, macro.parameters), local=False)

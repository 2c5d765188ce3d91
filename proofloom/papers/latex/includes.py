"""Handles the commands that reference files: inputs, classes, packages and bibliographies."""

import posixpath
import re
from collections.abc import Callable
from functools import partial

from proofloom.papers.latex import classes
from proofloom.papers.latex.conditionals import ConditionalHandler
from proofloom.papers.latex.engine import MAX_DEPTH, Command, TexEngine
from proofloom.papers.latex.files import PaperFiles, is_outside_paper
from proofloom.papers.latex.known_packages import changes_only_equations, is_known_package
from proofloom.papers.latex.macros import Macro
from proofloom.papers.latex.notation_packages import NOTATION_PACKAGES
from proofloom.papers.latex.packages import get_package_code
from proofloom.papers.latex.records import Document, ExternalDocument
from proofloom.papers.latex.text import collapse_whitespace, parse_options, split_list
from proofloom.papers.latex.uncertainty import ALL_COUNTERS
from proofloom.papers.latex.vocabulary import STANDARD_PACKAGES

_BARE_NAME = re.compile(r'"[^"\n]*"|(?:\\[A-Za-z@]++(?:[ \0]*+(?=/))?)?[^\s\0{}\\]+')
_BEGIN_DOCUMENT = re.compile(r"\\begin\s*\{document\}")
_END_DOCUMENT = re.compile(r"\\end\s*\{document\}")
_THEOREM_DECLARATION = re.compile(r"\\newtheorem\*?\{[A-Za-z]+\}")
_FLOAT_NAME = re.compile(r"(?i)(?<![a-z])(?:fig|tikz|plot|table|im(?:age|g)|pic|diagram)")
_SEARCH_DIRECTORY = re.compile(r"\{([^{}]*)\}")
_MAX_SEARCH_DIRECTORIES = 32
_IMPORT_COMMANDS = ("import", "inputfrom", "includefrom")
#: Whether each test of a package or class takes a release date.
_PACKAGE_TESTS = {
    "@ifpackageloaded": False, "@ifclassloaded": False, "IfPackageLoadedTF": False,
    "IfClassLoadedTF": False, "@ifpackagelater": True, "@ifclasslater": True,
    "IfPackageAtLeastTF": True, "IfClassAtLeastTF": True,
}  # fmt: skip


class IncludeHandler:
    def __init__(
        self,
        tex: TexEngine,
        conditionals: ConditionalHandler,
        files: PaperFiles,
        document: Document,
    ) -> None:
        self.tex = tex
        self.input = tex.input
        self.files = files
        self.document = document
        self.packages: set[str] = set()
        self.package_handlers: dict[str, Callable[[list[str]], object]] = {}
        """Maps a package's name to the function that emulates it, given its options."""
        self.is_plain_tex = False
        self._passed_options: dict[str, list[str]] = {}
        self._root = posixpath.dirname(document.main)
        self._loaded_paths: set[str] = set()
        self._import_directories: dict[str, str] = {}
        self._class_options: list[str] = []
        self._options: list[str] = []
        self._declared_options: dict[str, str] = {}
        commands: dict[str, Command] = {
            "input": self._handle_input,
            "@input": self._handle_input,
            "include": self._handle_input,
            "subfile": self._handle_subfile,
            "subfileinclude": self._handle_subfile,
            "InputIfFileExists": self._handle_input_if_exists,
            "IfFileExists": partial(
                conditionals.select_argument_branch,
                lambda: bool(self._resolve_path(tex.read_expanded_argument())),
            ),
            "PassOptionsToPackage": self._pass_options,
            "PassOptionsToClass": self._pass_options,
            "endinput": self._handle_endinput,
            "DeclareOption": self._declare_option,
            "ExecuteOptions": lambda: self._execute_options(
                split_list(tex.read_expanded_argument())
            ),
            "ProcessOptions": lambda: self._execute_options(self._class_options + self._options),
            "bibliography": self._handle_bibliography,
            "addbibresource": self._handle_bibliography,
            "externaldocument": self._handle_externaldocument,
            "externalcitedocument": self._handle_externaldocument,
            "jobname": lambda: tex.output.append(self._get_jobname()),
        }
        for name, has_date in _PACKAGE_TESTS.items():
            is_loaded = partial(self._is_package_loaded, has_date)
            commands[name] = partial(conditionals.select_argument_branch, is_loaded)
        for name in _IMPORT_COMMANDS:
            commands[name] = partial(self._handle_import, False)
            commands["sub" + name] = partial(self._handle_import, True)
        for name in ("documentclass", "documentstyle", "LoadClass", "LoadClassWithOptions"):
            commands[name] = partial(self._load_class, name)
        for name in ("usepackage", "RequirePackage", "RequirePackageWithOptions"):
            commands[name] = self._handle_usepackage
        tex.install_commands(commands)
        document.bibliography.bbl = self._resolve_path(self._get_jobname(), (".bbl",))

    def _is_package_loaded(self, has_date: bool) -> bool:
        """Read a package's name and, if `has_date`, a release date, which it is assumed to meet."""
        name = self.tex.read_expanded_argument()
        if has_date:
            self.input.read_required()
        return name in self.packages

    def _get_jobname(self) -> str:
        return posixpath.splitext(posixpath.basename(self.document.main))[0]

    def _get_import_directory(self) -> str:
        directories = (self._import_directories.get(path) for path in self.input.list_open_files())
        return next((directory for directory in directories if directory is not None), self._root)

    def _resolve_path(self, name: str, suffixes: tuple[str, ...] = (".tex", "")) -> str | None:
        current_directories = [posixpath.dirname(path) for path in self.input.list_open_files()[:1]]
        directories = [self._get_import_directory(), self._root, *self._list_search_directories()]
        return self.files.find_path(name, [*directories, *current_directories, ""], suffixes)

    def _list_search_directories(self) -> list[str]:
        r"""Return the directories in `\input@path`."""
        if not isinstance(self.tex.meanings.get("input@path"), Macro):
            return []
        names = _SEARCH_DIRECTORY.findall(collapse_whitespace(self.tex.expand_text(r"\input@path")))
        return [posixpath.join(self._root, name) for name in names[:_MAX_SEARCH_DIRECTORIES]]

    def load_source(self, path: str) -> str:
        source = self.files.read_source(path)
        if path not in self._loaded_paths:
            self._loaded_paths.add(path)
            self.input.extend_budget(len(source))
        return source

    def _is_standard_package(self, path: str) -> bool:
        """Return whether `path` is a copy of a standard package, not a user file of that name."""
        if posixpath.splitext(posixpath.basename(path))[0] not in STANDARD_PACKAGES:
            return False
        source = self.files.read_source(path)
        return "@" in source and not _THEOREM_DECLARATION.search(source)

    def _include_file(self, name: str, path: str | None) -> None:
        is_setup = self.is_plain_tex or not self.tex.in_body
        stem, suffix = posixpath.splitext(name)
        if path is None and is_setup and is_known_package(stem):
            return
        if path is None:
            if suffix in ("", ".tex", ".sty") and not _FLOAT_NAME.search(name):
                self.tex.uncertainty.flag_counter(ALL_COUNTERS, f"the file {name} is missing")
            if is_outside_paper(self._get_import_directory(), name):
                self.tex.record_dropped(
                    name, "the path leaves the paper's folder, so it is not read"
                )
            elif self.tex.in_body:
                self.tex.record_dropped(name, "the included file is missing")
        elif path in self.input.list_open_files():
            self.tex.record_dropped(path, "the file includes itself, so it is read once")
        elif len(self.input.stack) > MAX_DEPTH // 2:
            self.tex.record_dropped(path, "the includes are nested too deeply")
        elif not (is_setup and self._is_standard_package(path)):
            source, start = self.load_source(path), 0
            if self.tex.in_body and (body := _BEGIN_DOCUMENT.search(source)):
                # A complete document, included through `subfiles`, `standalone` or `docmute`.
                start = body.end()
                if body_end := _END_DOCUMENT.search(source, start):
                    source = source[: body_end.start()]
            self.input.push(source + " ", path)
            self.input.position = start

    def _handle_input(self) -> None:
        unbraced_match = self.input.consume_pattern(_BARE_NAME)
        argument = unbraced_match[0] if unbraced_match else self.input.read_required()
        name = collapse_whitespace(self.tex.expand_text(argument))
        self._include_file(name, self._resolve_path(name))

    def _handle_input_if_exists(self) -> None:
        name, true_branch, false_branch = (
            self.tex.read_expanded_argument(),
            self.input.read_required(),
            self.input.read_required(),
        )
        if path := self._resolve_path(name):
            self._include_file(name, path)
        self.input.push(true_branch if path else false_branch)

    def _handle_subfile(self) -> None:
        name = self.tex.read_expanded_argument()
        if path := self._resolve_path(name):
            self._import_directories[path] = posixpath.dirname(path)
        self._include_file(name, path)

    def _handle_import(self, is_relative: bool) -> None:
        self.input.consume_char("*")
        directory, name = self.tex.read_expanded_argument(), self.tex.read_expanded_argument()
        # TeX's working directory may be the main file's directory or the paper's root.
        for base in [self._get_import_directory()] * is_relative + [self._root, ""]:
            if path := self.files.find_path(name, [posixpath.join(base, directory)], (".tex", "")):
                self._import_directories[path] = posixpath.join(base, directory)
                break
        self._include_file(posixpath.join(directory, name), path)

    def _handle_endinput(self) -> None:
        if self.input.list_open_files()[:1] != [self.document.main] or self.tex.in_body:
            self.input.truncate_source(self._find_line_end)

    def _find_line_end(self, text: str, position: int, path: str) -> int:
        """Return the offset in `text`, the source of `path`, after the line of `position`."""
        line_end = text.find("\n", position) + 1 or len(text)
        if not (path in self._loaded_paths and text[position:line_end].strip()):
            return line_end
        # A comment may have ended the line earlier.
        self.input.charge_budget(len(text))
        return self.files.find_line_end(path, position)

    def _load_class(self, command: str) -> None:
        options, name = (
            split_list(self.input.read_optional() or ""),
            self.tex.read_expanded_argument(),
        )
        if self.tex.in_body:
            return
        options += self._passed_options.get(name, ())
        self._class_options += options[:100]
        if name == "subfiles" and options and (parent := self._resolve_path(options[0])):
            self._load_style_file(
                parent, _BEGIN_DOCUMENT.split(self.load_source(parent), maxsplit=1)[0], []
            )
        elif (
            code := classes.get_class_code(posixpath.basename(name), self._class_options)
        ) is not None:
            self.tex.expand_text(code)
        elif path := self._resolve_path(name, (".cls", ".sty")):
            self._load_style_file(path, self.load_source(path), options)
        else:
            self.tex.uncertainty.flag_counter(ALL_COUNTERS, f"the class {name} is unknown")
        self.packages.add(name)
        if command == "documentstyle":
            self._load_packages(options, [])

    def _handle_usepackage(self) -> None:
        options = split_list(self.input.read_optional() or "")
        self._load_packages(split_list(self.tex.read_expanded_argument()), options)

    def _pass_options(self) -> None:
        options = split_list(self.tex.read_expanded_argument())
        for name in split_list(self.tex.read_expanded_argument()):
            self._passed_options.setdefault(name, []).extend(options[:100])

    def _load_packages(self, names: list[str], given_options: list[str]) -> None:
        for name in names:
            options = [*self._passed_options.get(name, ()), *given_options]
            is_loaded = name in self.packages
            self.packages.add(posixpath.basename(name))
            path = self._resolve_path(name, (".sty",))
            if path and not self._is_standard_package(path):
                self._load_style_file(path, self.load_source(path), options)
            elif not is_loaded:
                self._emulate_package(posixpath.basename(name), options)

    def _emulate_package(self, name: str, options: list[str]) -> None:
        all_options = parse_options(",".join([*self._class_options, *options]))
        self.tex.expand_text(get_package_code(name, all_options))
        if name in NOTATION_PACKAGES:
            self._load_style_file(f"{name}.sty", NOTATION_PACKAGES[name], options)
        if name in self.package_handlers:
            self.package_handlers[name](options)
        elif not is_known_package(name):
            counter = "equation" if changes_only_equations(name) else ALL_COUNTERS
            self.tex.uncertainty.flag_counter(counter, f"the package {name} is unknown")

    def _load_style_file(self, path: str, source: str, options: list[str]) -> None:
        """Process the class or package at `path` once, and close any groups that it leaves open."""
        if path in self.packages:
            return
        self.packages.add(path)
        tex = self.tex
        saved_state, depth = (self._options, self._declared_options, tex.min_depth), tex.depth
        self._options, self._declared_options, tex.min_depth = options, {}, tex.depth
        tex.expand_text(source, path)
        self._options, self._declared_options, tex.min_depth = saved_state
        tex.discard_groups(depth)

    def _declare_option(self) -> None:
        name = "*" if self.input.consume_char("*") else self.tex.read_expanded_argument()
        self._declared_options[name] = self.input.read_required()

    def _execute_options(self, options: list[str]) -> None:
        self.input.charge_budget(len(self._declared_options) + len(options))
        selected_options = set(options)
        self.input.push(
            " ".join(
                code for name, code in self._declared_options.items() if name in selected_options
            )
        )

    def _handle_bibliography(self) -> None:
        self.input.read_optional()
        bibliography = self.document.bibliography
        bibliography.bbl = self._resolve_path(self._get_jobname(), (".bbl",))
        bibliography.generated, bib_paths = self.files.generated_files, bibliography.bibs
        for name in split_list(self.tex.read_expanded_argument()):
            if (path := self._resolve_path(name, (".bib", ""))) and path not in bib_paths:
                bib_paths.append(path)

    def _handle_externaldocument(self) -> None:
        prefix = collapse_whitespace(self.input.read_optional() or "")
        self.input.read_optional()
        self.document.externals.append(ExternalDocument(prefix, self.tex.read_expanded_argument()))

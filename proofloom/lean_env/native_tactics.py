"""Compiles Mathlib's arithmetic tactics into a shared library, which Lean prefers to interpreting.

Lake writes a C file for every module. Only those of the tactics, and of the modules whose symbols
they reference, are compiled. All other modules stay interpreted.
"""

import logging
import re
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from proofloom.core.files import write_atomically
from proofloom.core.hashing import digest_file, digest_values
from proofloom.core.machine import count_usable_cores, get_cache_directory
from proofloom.lean_env.module_names import get_module_path, has_name_prefix
from proofloom.lean_env.module_scanner import ModuleScanner
from proofloom.lean_env.project import Project
from proofloom.lean_env.toolchain import Toolchain

logger = logging.getLogger(__name__)

TACTIC_MODULE_PREFIXES = tuple(f"Mathlib.Tactic.{name}" for name in ("Linarith", "NormNum", "Ring"))
#: The hot loops of `linarith`. Optimising takes three times as long, and gains little elsewhere.
OPTIMIZED_MODULE_PREFIX = "Mathlib.Tactic.Linarith.Oracle"
#: The object files and libraries of about five versions of Mathlib.
MAX_CACHED_FILES = 400

_DECLARATION = re.compile(
    r"^(LEAN_EXPORT |extern )?(?:lean_object ?\*|u?int\d+_t|size_t|double|float) ?(\w+)", re.M
)
_INITIALIZER = re.compile(r"(?:runtime_|meta_)?initialize_\w+")


def build_tactic_library(project: Project, imports: Iterable[str]) -> Path | None:
    """Return the library for a file that has `imports` and does not start with `module`.

    Return None if it imports none of the tactics, or, with a warning, if they do not compile.
    """
    try:
        roots, sources = _find_sources(project, imports)
        return _get_cached_library(project.toolchain, roots, sources) if roots else None
    except (OSError, subprocess.CalledProcessError) as error:
        logger.warning(
            "Could not compile the imported tactics, so Lean interprets them, which is slower. "
            f"Verdicts are unaffected. {getattr(error, 'stderr', error)!s:.500}"
        )
        return None


def _find_sources(project: Project, imports: Iterable[str]) -> tuple[list[str], dict[str, Path]]:
    """Return the imported tactic modules, and the C files of those and of their imports."""
    scanner = ModuleScanner(project)
    roots = [
        module.name
        for module in scanner.get_import_closure(imports)
        if any(has_name_prefix(module.name, prefix) for prefix in TACTIC_MODULE_PREFIXES)
    ]
    sources = {
        module.name: source
        for module in scanner.get_import_closure(roots)
        for directory in project.search_path
        if (source := get_module_path(directory.parents[1] / "ir", module.name, ".c")).is_file()
    }
    return [name for name in roots if name in sources], sources


def _get_cached_library(
    toolchain: Toolchain, roots: Sequence[str], sources: Mapping[str, Path]
) -> Path:
    toolchain_key = digest_values(str(toolchain.prefix), toolchain.commit)
    directory = get_cache_directory("tactics", toolchain_key)
    versions = [(str(file), file.stat().st_mtime_ns) for file in sources.values()]
    library = directory / f"{digest_values(roots, versions)}.so"
    with FileLock(directory / "lock"):
        if not library.exists():
            logger.info("Compiling Mathlib's arithmetic tactics (once; about a minute)")
            _compile_library(toolchain, roots, sources, library)
        library.touch()
        files = sorted(directory.glob("*.*o"), key=lambda file: file.stat().st_mtime)
        for file in files[:-MAX_CACHED_FILES]:
            file.unlink()
    return library


def _select_modules(roots: Sequence[str], sources: Mapping[str, Path]) -> tuple[set[str], set[str]]:
    """Return `roots` and the modules that they transitively reference.

    Also return the initializers that those call but do not define.
    """
    defining_modules: dict[str, str] = {}
    references: dict[str, set[str]] = {}
    for module, source in sources.items():
        declarations = set(_DECLARATION.findall(source.read_text("utf-8", errors="replace")))
        exported = {symbol for linkage, symbol in declarations if linkage == "LEAN_EXPORT "}
        defining_modules |= dict.fromkeys(exported, module)
        references[module] = {symbol for _, symbol in declarations} - exported
    selected: set[str] = set()
    initializers: set[str] = set()
    pending = list(roots)
    while pending:
        if (module := pending.pop()) not in selected:
            selected.add(module)
            initializers.update(filter(_INITIALIZER.fullmatch, references[module]))
            symbols = (references[module] - initializers) & defining_modules.keys()
            pending += {defining_modules[symbol] for symbol in symbols}
    return selected, {name for name in initializers if defining_modules.get(name) not in selected}


def _compile_library(
    toolchain: Toolchain, roots: Sequence[str], sources: Mapping[str, Path], library: Path
) -> None:
    def run_tool(name: str, *arguments: str | Path) -> None:
        command = [toolchain.prefix / "bin" / name, *arguments]
        environment = toolchain.get_environment()
        subprocess.run(
            command, env=environment, input="", capture_output=True, text=True, check=True
        )

    def compile_source(source: Path, is_optimized: bool = False) -> Path:
        output = library.with_name(f"{digest_file(source)}.o")
        if not output.exists():
            flags = "-c", "-DNDEBUG", "-DLEAN_EXPORTING", "-O1" if is_optimized else "-O0"
            with write_atomically(output) as temporary_path:
                run_tool("leanc", *flags, source, "-o", temporary_path)
        output.touch()
        return output

    modules, missing_initializers = _select_modules(roots, sources)
    with ThreadPoolExecutor(count_usable_cores()) as executor:
        futures = [
            executor.submit(
                compile_source, sources[name], has_name_prefix(name, OPTIMIZED_MODULE_PREFIX)
            )
            for name in sorted(modules)
        ]
        object_files = [future.result() for future in futures]
    # Lean initializes modules in import order, so an initializer's calls to those of its imports
    # may do nothing. The stubs are not exported, or Lean would not interpret the real ones.
    with tempfile.TemporaryDirectory(prefix="proofloom-") as directory:
        stubs = Path(directory, "stubs.c")
        stubs.write_text(
            "#include <lean/lean.h>\n"
            + "".join(
                f'__attribute__((visibility("hidden"))) lean_object* {name}() '
                "{ return lean_io_result_mk_ok(lean_box(0)); }\n"
                for name in sorted(missing_initializers)
            )
        )
        object_files.append(compile_source(stubs))
    # `leanc` would link a second copy of Lean's runtime. The worker exports its own.
    linker = ("cc",) if toolchain.is_bundled else ("clang", "-fuse-ld=lld")
    flags = "-shared", "-nostdlib", "-Wl,-Bsymbolic,-z,now"
    with write_atomically(library) as temporary_path:
        run_tool(linker[0], *linker[1:], *flags, *object_files, "-o", temporary_path)
        # This fails on an undefined symbol, which would otherwise fail every import of a worker.
        run_tool("lean", f"--load-dynlib={temporary_path}", "--stdin")

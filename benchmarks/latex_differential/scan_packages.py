"""Prints the packages of a TeX installation that can neither change numbers nor hide text.

    python -m benchmarks.latex_differential.scan_packages TEXMF_DIST/tex

The output is `proofloom/papers/latex/neutral_packages.txt`. A package is listed if neither it nor a
package that it loads has code for theorems, sectioning, equation numbers or environment bodies.
"""

import re
import sys
import textwrap
from pathlib import Path

from proofloom.papers.latex.known_packages import is_reviewed_package

COUNTER = r"(?:chapter|(?:sub)*section|equation|secnumdepth|theorem)"
RELEVANT_CODE = re.compile(
    r"\\(?:\w*[nN]ew\w*[tT]heorem|declaretheorem|@thm\b|@begintheorem|@startsection|@sect\b"
    r"|NewEnviron|[cC]ollect@[bB]ody|(?:ex|in)cludecomment|comment\b|verbatim@processline"
    r"|print@eqnum|incr@eqnum|@eqnnum|@eqncr|scantokens"
    r"|@addtoreset\s*\{?#|csname\s*cl@|\w*def\\csname\s*the#|@namedef\{the#"
    rf"|(?:\w+counter|\w+with(?:in|out)|@addtoreset|@removefromreset|int_g\w+:\w+)\*?\s*\{{{COUNTER}"
    rf"|(?:advance|let)\s*\\c@{COUNTER}"
    rf"|(?:\w*def|let|\w+[cC]ommand\*?|\w+cmd|\w+to|\w+environment)\s*\{{?\\?"
    rf"(?:(?:the)?{COUNTER}|appendix|(?:ref)?stepcounter|@addtoreset)\b(?!@)"
    r"|\w+DocumentEnvironment\s*\{[^{}]*\}\s*\{[^\n]*b\s*\})"
)
DEPENDENCY = re.compile(r"\\(?:RequirePackage\w*|usepackage)\s*(?:\[[^]]*\])?\s*\{([^{}]*)\}")
INPUT = re.compile(r"\\input\s*\{?([\w-]+\.(?:sty|tex|def))")
COMMENT = re.compile(r"(?<!\\)%.*")


def main(directory):
    paths = {path.name: path for path in sorted(Path(directory).rglob("*.*"))}
    dependents, relevant_names = {}, set()
    pending_names = [name for name in paths if name.endswith(".sty")]
    seen_names = set(pending_names)
    for name in pending_names:
        source = COMMENT.sub("", paths[name].read_text("latin-1"))
        if RELEVANT_CODE.search(source):
            relevant_names.add(name)
        packages = ",".join(DEPENDENCY.findall(source)).replace(",", " ").split()
        for dependency in [*(f"{item}.sty" for item in packages), *INPUT.findall(source)]:
            if not is_reviewed_package(Path(dependency).stem):
                dependents.setdefault(dependency, []).append(name)
                if dependency in paths and dependency not in seen_names:
                    seen_names.add(dependency)
                    pending_names.append(dependency)
    pending_names = list(relevant_names)
    for name in pending_names:
        new_names = set(dependents.get(name, ())) - relevant_names
        relevant_names |= new_names
        pending_names += new_names
    stems = sorted(Path(name).stem for name in seen_names - relevant_names if name.endswith(".sty"))
    neutral_stems = (stem for stem in stems if not stem.startswith(("lwarp", "beamer")))
    print(textwrap.fill(" ".join(neutral_stems), 100, break_on_hyphens=False))
    reviewed_names = (name for name in relevant_names if is_reviewed_package(Path(name).stem))
    print("Reviewed packages with such code:", *sorted(reviewed_names), file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])

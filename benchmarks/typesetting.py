"""Measure the fraction of formulas that the web page typesets, and its rendering time.

    python benchmarks/typesetting.py PAPER...

Each PAPER is an argument of `proofloom parse`. Its statements and proofs are rendered. A formula
with a macro shown by name is not typeset in full, and a drawn diagram counts as one formula.
"""

import re
import sys
import time
from collections import Counter

from proofloom.papers.parsing import parse_paper
from proofloom.papers.sources.locations import locate_papers
from proofloom.serve.web.prose import render_prose

#: A formula may be split into segments. This matches the end of the last.
FORMULA_END = re.compile(r'</math>(?!<math|<span class="unbroken">)')
DIAGRAM = re.compile(r'<span class="diagram".*?</svg></span>', re.DOTALL)
UNKNOWN_MACROS = re.compile(r'title="Shown by name: ([^"]*)"')


def count_outcomes(html):
    html = DIAGRAM.sub("", html)
    fallback_count = len(UNKNOWN_MACROS.findall(html))
    return {
        "typeset in full": len(FORMULA_END.findall(html)) - fallback_count,
        "typeset, with some macro shown by name": fallback_count,
        "shown as source": html.count('title="Not typeset"'),
        "diagrams, figures and tables, shown as source": html.count("<details"),
    }


def main():
    total_counts, statement_count, seconds = Counter(), 0, 0.0
    for location in (location for path in sys.argv[1:] for location in locate_papers(path)):
        counts, macro_counts = Counter(), Counter()
        for statement in parse_paper(location).statements:
            start_time = time.process_time()
            html = render_prose(f"{statement['body']}\n\n{statement['proof'] or ''}")
            seconds += time.process_time() - start_time
            statement_count += 1
            counts.update(count_outcomes(html))
            macro_counts.update(" ".join(UNKNOWN_MACROS.findall(html)).split())
        total_counts.update(counts)
        macros = " ".join(name for name, _ in macro_counts.most_common(6))
        print(f"{counts['typeset in full']:7,} of {counts.total():7,}  {location.name}  {macros}")
    milliseconds = 1000 * seconds / statement_count
    print(f"{statement_count:,} statements with proofs, {milliseconds:.2f} ms CPU each")
    for outcome, count in total_counts.items():
        print(f"{count:9,} {count / total_counts.total():6.1%}  {outcome}")


if __name__ == "__main__":
    main()

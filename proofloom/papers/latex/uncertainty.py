"""Records the counters that code which the parser does not interpret may have changed."""

import re

from proofloom.papers.latex.kinds import PROOF, infer_environment_kind
from proofloom.papers.latex.stream import GROUP
from proofloom.papers.latex.vocabulary import PRESERVED_COMMANDS, parse_word_set

ALL_COUNTERS = ""

_COUNTER_CHANGE = re.compile(
    r"\\(?:(?:set|addto|step|refstep)counter|(?:number|counter)with(?:in|out)|@addtoreset"
    r"|@removefromreset|\w*newtheorem|declaretheorem|@startsection)\*?\s*\{([^{}]*)\}"
    r"|\\(?:advance|let|int_g\w+:\w+)\s*\\c@([A-Za-z]+)"
    r"|(?:def|let|command\*?|:N\w*)\s*\{?\\the([A-Za-z]+)"
    r"|\\((?:sub)*section|chapter)\s*[\[{]"
)
_BEGIN_ENVIRONMENT = re.compile(r"\\begin\s*\{([^{}]*)\}")
_APPENDIX = re.compile(r"\\appendix(?![A-Za-z@])")
_GROUP_TOKEN = re.compile(r"\\(?:[A-Za-z@]+\*?|.)|[{}]|\[[^][{}]{0,200}\]|\bin\b|[^\s\0\\{}]", re.S)
_TYPESETTING_COMMANDS = PRESERVED_COMMANDS | parse_word_set("""
    begin end label color textcolor colorbox fcolorbox fbox framebox parbox makebox vbox vtop hl
    centerline centering resizebox scalebox shadowbox boxed medskip smallskip bigskip newpage
    clearpage itshape bfseries normalfont sloppy theorembodyfont theoremheaderfont fontsize
    selectfont twocolumn vfill hfill allowdisplaybreaks foreignlanguage ul uline underline
""")


class UncertaintyLog:
    def __init__(self) -> None:
        self.reasons: dict[str, str] = {}
        """Maps a counter name, or `ALL_COUNTERS`, to the first reason to doubt its value."""

    def flag_counter(self, name: str, reason: str) -> None:
        self.reasons.setdefault(name, reason)

    def flag_code(self, code: str, reason: str, ignored_counter: str | None = None) -> None:
        """Flag each counter but `ignored_counter` that the uninterpreted `code` would change."""
        names = {"".join(groups).strip() for groups in _COUNTER_CHANGE.findall(code)}
        for environment in _BEGIN_ENVIRONMENT.findall(code):
            is_statement = infer_environment_kind(environment) not in (None, PROOF)
            names.add(ALL_COUNTERS if is_statement else environment)
        if _APPENDIX.search(code):
            names |= {"section", "chapter"}
        for name in sorted(names):
            if name != ignored_counter:
                self.flag_counter(name, reason)


def find_enclosing_command(output: str) -> str | None:
    """Return the uninterpreted command in whose argument `output` ends, or None.

    Commands that only typeset their arguments are not reported.
    """
    if "{" not in GROUP.sub("", output):
        return None
    open_commands: list[str | None] = []
    command = None
    for token in _GROUP_TOKEN.findall(output):
        if token == "{":
            open_commands.append(command)
            command = None
        elif token == "}":
            command = open_commands.pop() if open_commands else None
        elif token == "in":
            command = "foreach"
        elif token[0] != "[":
            name = token[1:].rstrip("*")
            command = name if name[1:] and name not in _TYPESETTING_COMMANDS else None
    return next(filter(None, reversed(open_commands)), None)

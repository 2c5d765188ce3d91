"""Removes comments from a source, and protects verbatim text, in which `%` starts no comment."""

import re
from functools import lru_cache

from proofloom.papers.latex.text import TOKEN_BOUNDARY, escape_verbatim
from proofloom.papers.latex.vocabulary import VERBATIM_ENVIRONMENTS

_OPTIONS = r"(?:\[(?:[^][{}\n]|\{[^{}\n]*+\}){0,200}+\])?"
_VERBATIM_ALIAS = re.compile(
    r"\\(?:newcommand\*?\{?|def|let)\\([A-Za-z]+)\}?[={]?\\(?:lstinline|verb|Verb)"
    rf"{_OPTIONS}(?=[}}\s])"
    r"|\\newmintinline(?:\[([A-Za-z]+)\]|\{([A-Za-z]+)\})"
)
_SHORT_VERBATIM = re.compile(
    rf"(?m)^[^%\n]*?\\(?:lstMakeShortInline|MakeShortVerb|DefineShortVerb)\*?{_OPTIONS}"
    r"\{?\\?([|!@\"+§])\}?"
)
_SHORT_VERBATIM_END = re.compile(r"\\(?:lstDeleteShortInline|DeleteShortVerb|UndefineShortVerb)")
_COMMENT_TEXT = r"[^\n]*+(?:\n[ \t]*+(?!\n))?"
_VERBATIM_ENVIRONMENT = "|".join(
    map(re.escape, sorted({*VERBATIM_ENVIRONMENTS, "filecontents", "filecontents*"}))
)
# Most files have no verbatim text, and for them a pattern that starts with `%` is much faster.
_VERBATIM_COMMAND = re.compile(
    r"\\(?=[bvVslmnMDuhp])(?:[vV]erb|spverb|lst[iM]|mint|newmint|MakeShort|DefineShort"
    rf"|begin\{{(?:{_VERBATIM_ENVIRONMENT})\}}|(?:url|href|nolinkurl|path)\{{[^{{}}\n%]*+%)"
)
_PLAIN_COMMENT = re.compile(rf"%(?:(?<!\\%)|(?<=\\\\%)(?<!\\\\\\%)){_COMMENT_TEXT}")
_PARAMETER = re.compile(r"#[1-9]")
_MAX_ALIAS_COUNT = 20


@lru_cache(maxsize=16)
def _compile_comment_pattern(aliases: tuple[str, ...], short_delimiter: str) -> re.Pattern[str]:
    commands = "|".join((r"lstinline|Verb\*?|spverb", *aliases))
    delimiter = re.escape(short_delimiter)
    return re.compile(
        rf"%{_COMMENT_TEXT}"
        r"|\\(?:[\\%]|(?:url|href|nolinkurl|path)\{[^{}\n]*+\}"
        rf"|begin\{{(?P<environment>{_VERBATIM_ENVIRONMENT})\}}[^\n]*+\n(?s:.*?)"
        r"(?:\\end\{(?P=environment)\}|\Z)"
        rf"|(?:verb\*?|(?:{commands}|mint(?:inline)?{_OPTIONS}\{{[\w+#-]+\}}){_OPTIONS})"
        r"(?:(?P<delimiter>[^A-Za-z\s\[{}@\\=]|=(?!\\))(?P<delimited>[^\n]{0,300}?)(?P=delimiter)"
        r"|\{(?P<braced>(?:[^{}\n]|\{[^{}\n]*+\}){0,300}+)\}))"
        + (rf"|(?<!\\){delimiter}(?P<short>[^\n]{{0,300}}?){delimiter}" if delimiter else "")
    )


def _replace_comment(match: re.Match[str]) -> str:
    if match[0][0] == "%":
        return TOKEN_BOUNDARY if match.string[match.end() : match.end() + 1].isalpha() else ""
    if match.lastgroup in (None, "environment"):
        return match[0]
    text = match[match.lastgroup or 0]
    # In a macro's definition, the parameter must survive.
    return rf"\texttt{{{text}}}" if _PARAMETER.fullmatch(text) else escape_verbatim(text)


def strip_comments(text: str) -> str:
    """Remove the comments from `text`, including their line endings, as TeX does."""
    if not _VERBATIM_COMMAND.search(text):
        return _PLAIN_COMMENT.sub(_replace_comment, text)
    aliases: tuple[str, ...] = ()
    if "inline" in text or r"\verb" in text:
        aliases = tuple(
            name or minted_name or language + "inline"
            for name, minted_name, language in _VERBATIM_ALIAS.findall(text)[:_MAX_ALIAS_COUNT]
        )
    pattern = _compile_comment_pattern(aliases, "")
    if not ("Short" in text and (declaration := _SHORT_VERBATIM.search(text))):
        return pattern.sub(_replace_comment, text)
    start, deletion = declaration.end(), _SHORT_VERBATIM_END.search(text, declaration.end())
    end = deletion.start() if deletion else len(text)
    return (
        pattern.sub(_replace_comment, text[:start])
        + _compile_comment_pattern(aliases, declaration[1]).sub(_replace_comment, text[start:end])
        + pattern.sub(_replace_comment, text[end:])
    )

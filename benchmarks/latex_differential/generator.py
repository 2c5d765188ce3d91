"""Generates random papers in which every statement has a label."""

import random
from dataclasses import dataclass, field

ENVIRONMENTS = ("theorem", "lemma", "corollary", "definition", "remark")
CLASS_WEIGHTS = {
    "article": 30, "amsart": 25, "report": 5, "book": 5, "amsbook": 3, "scrartcl": 3, "memoir": 2,
    "elsarticle": 6, "IEEEtran": 5, "revtex4-2": 5, "llncs": 7, "amsproc": 2, "extarticle": 2,
}  # fmt: skip
BACKEND_WEIGHTS = {
    "amsthm": 45, "kernel": 10, "thmtools": 14, "ntheorem": 8, "aliascnt": 5, "tcolorbox": 4,
    "apxproof": 5, "proof-at-the-end": 2, "shadethm": 2, "mdframed": 1, "custom": 4,
}  # fmt: skip
CHAPTER_CLASSES = {"report", "book", "amsbook", "memoir"}
AMSTHM_CLASSES = {"amsart", "amsbook", "amsproc"}
DISPLAYS = (
    r"\begin{equation}LABEL a=b\end{equation}",
    r"\begin{equation*}a=b\end{equation*}",
    r"\[a=b\]",
    r"\begin{equation}a=b\tag{$*$}\end{equation}",
    r"\begin{align}a&=bLABEL\\c&=d\nonumber\\e&=\begin{cases}1\\2\end{cases}\end{align}",
    r"\begin{gather}a\notag\\bLABEL\end{gather}",
    r"\begin{multline}LABEL a\\=b\end{multline}",
    r"\begin{subequations}\begin{align}a&=b\\c&=d\end{align}\end{subequations}",
    r"\begin{equation}LABEL\begin{split}a&=b\\&=c\end{split}\end{equation}",
)


@dataclass
class PaperBuilder:
    rng: random.Random
    preamble: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    features: set[str] = field(default_factory=set)
    counters: dict[str, str] = field(default_factory=dict)
    """Maps each environment to the counter that it steps."""
    label_count: int = 0

    def choose_weighted(self, weights):
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def enable_feature(self, name, probability, code=""):
        """With `probability`, add `code` to the preamble. Return whether the feature is enabled."""
        if self.rng.random() < probability:
            self.features.add(name)
            self.preamble.append(code)
        return name in self.features

    def build_files(self):
        self.document_class = self.choose_weighted(CLASS_WEIGHTS)
        self.top_level = "chapter" if self.document_class in CHAPTER_CLASSES else "section"
        self.backend = self.choose_weighted(BACKEND_WEIGHTS)
        options = ""
        if self.document_class == "llncs":
            self.backend = "class"
            names = ("envcountsame", "envcountsect", "envcountreset")
            options = ",".join(name for name in names if self.rng.random() < 0.4)
        elif self.document_class in AMSTHM_CLASSES and self.backend in ("ntheorem", "kernel"):
            self.backend = "amsthm"
        elif self.backend in ("apxproof", "proof-at-the-end") and self.top_level == "chapter":
            self.backend = "thmtools"
        self.preamble += [
            rf"\documentclass[{options}]{{{self.document_class}}}",
            r"\usepackage{amsmath}",
        ]
        if self.document_class == "revtex4-2":
            # This class prefixes references to subsections, which then differ from the headings.
            self.preamble.append(r"\makeatletter\def\p@subsection{}\makeatother")
        self.declare_theorems()
        self.add_preamble_features()
        body = self.build_body()
        main = "\n".join([*self.preamble, r"\begin{document}", body, r"\end{document}", ""])
        return {"main.tex": main, **self.files}

    def declare_theorems(self):
        rng, backend = self.rng, self.backend
        if backend == "class":
            self.counters = dict.fromkeys(ENVIRONMENTS, "theorem")
            return
        self.preamble.append(
            {
                "amsthm": r"\usepackage{amsthm}",
                "thmtools": r"\usepackage{amsthm,thmtools,thm-restate}",
                "ntheorem": r"\usepackage[amsmath]{ntheorem}",
                "aliascnt": r"\usepackage{amsthm,aliascnt}",
                "tcolorbox": r"\usepackage{tcolorbox}\tcbuselibrary{theorems}",
                "apxproof": r"\usepackage[bibliography=common,appendix="
                + rng.choice(["append", "append", "inline", "strip"])
                + "]{apxproof}",
                "proof-at-the-end": r"\usepackage{amsthm}\usepackage{proof-at-the-end}",
                "shadethm": r"\usepackage{shadethm}",
                "mdframed": r"\usepackage{mdframed}",
            }.get(backend, "")
        )
        for index, name in enumerate(ENVIRONMENTS):
            parent = rng.choice(["", "section", "section", "subsection", self.top_level])
            shared = "theorem" if index and rng.random() < 0.7 else ""
            if backend in ("amsthm", "kernel", "thmtools") and rng.random() < 0.1:
                shared = rng.choice(["equation", "equation", "subsection"])
            shared = self.counters.get(shared, shared)
            self.counters[name] = shared or name
            self.preamble.append(self.render_declaration(name, shared, "" if shared else parent))

    def render_declaration(self, name, shared, parent):
        rng, backend, title = self.rng, self.backend, name.title()
        arguments = f"{{{name}}}" + f"[{shared}]" * bool(shared) + f"{{{title}}}"
        arguments += f"[{parent}]" * bool(parent)
        if backend == "thmtools" and rng.random() < 0.7:
            options = [f"name={title}"]
            options += [f"{rng.choice(['sibling', 'numberlike'])}={shared}"] * bool(shared)
            options += [f"{rng.choice(['parent', 'numberwithin', 'within'])}={parent}"] * bool(
                parent
            )
            return rf"\declaretheorem[{','.join(options)}]{{{name}}}"
        if backend == "aliascnt" and shared:
            return (
                rf"\newaliascnt{{{name}}}{{{shared}}}\newtheorem{{{name}}}[{name}]{{{title}}}"
                rf"\aliascntresetthe{{{name}}}"
            )
        if backend == "tcolorbox":
            self.counters[name] = f"tcb@cnt@{shared.removeprefix('tcb@cnt@') or name}"
            options = (
                f"use counter from={shared.removeprefix('tcb@cnt@')}" if shared else "auto counter"
            )
            options += f",number within={parent}" * bool(parent)
            if name in ("theorem", "lemma"):
                return rf"\newtcbtheorem[{options}]{{{name}}}{{{title}}}{{}}{{s}}"
            return (
                rf"\newtcolorbox[{options}]{{{name}}}[2][]"
                rf"{{title={{{title}~\thetcbcounter: #2}},#1}}"
            )
        if backend == "custom":
            counter = shared or f"{name}count"
            self.counters[name] = counter
            code = "" if shared else rf"\newcounter{{{counter}}}"
            code += rf"\numberwithin{{{counter}}}{{{parent}}}" * bool(parent)
            heading = rng.choice(
                [r"\textbf{T \theC.}", r"{\bf \theC. T.}", r"\textbf{T~\theC: #1.}"]
            )
            heading = heading.replace("T", title).replace("theC", f"the{counter}")
            return code + (
                rf"\newenvironment{{{name}}}[1][Name]"
                rf"{{\refstepcounter{{{counter}}}\par\noindent{heading}\itshape}}{{\par}}"
            )
        command = {
            "apxproof": "newtheoremrep",
            "shadethm": "newshadetheorem",
            "mdframed": "newmdtheoremenv",
        }.get(backend, "newtheorem")
        if backend == "ntheorem" and rng.random() < 0.2:
            return (
                rf"{{\theoremnumbering{{{rng.choice(['Roman', 'roman'])}}}\{command}{arguments}}}"
            )
        return rf"\{command}{arguments}"

    def choose_counter(self):
        counter = self.counters[self.rng.choice(ENVIRONMENTS)]
        return "theorem" if counter == "subsection" and self.backend == "class" else counter

    def add_preamble_features(self):
        rng, enable = self.rng, self.enable_feature
        counter = self.choose_counter()
        is_plain = self.backend != "tcolorbox" and counter != "subsection"
        enable("numberwithin", 0.3, r"\numberwithin{equation}{section}")
        enable("format", 0.1 * is_plain, rf"\renewcommand\the{counter}{{" + rng.choice(
            [r"\Roman{C}", r"\thesection-\arabic{C}", r"S\arabic{C}",
             r"\arabic{section}.\arabic{C}"]
        ).replace("C", counter) + "}")  # fmt: skip
        enable(
            "reset",
            0.08 * is_plain,
            rf"\makeatletter\@addtoreset{{{counter}}}{{section}}\makeatother",
        )
        enable("section format", 0.05, r"\renewcommand\thesection{\Roman{section}}")
        enable("secnumdepth", 0.05, rf"\setcounter{{secnumdepth}}{{{rng.choice([1, 3])}}}")
        is_standard = self.document_class in ("article", "report", "book", "amsart", "scrartcl")
        enable("appendices", 0.2 * is_standard, r"\usepackage{appendix}")
        code = rng.choice([r"\counterwithin{C}{section}", r"\setcounter{C}{0}"]).replace(
            "C", counter
        )
        enable("appendix hook", 0.12 * is_plain, rng.choice([
            r"\usepackage{apptools}\AtAppendix{CODE}",
            r"\AddToHook{cmd/appendix/after}{CODE}",
            r"\usepackage{etoolbox}\preto\appendix{CODE}",
            r"\makeatletter\g@addto@macro\appendix{CODE}\makeatother",
            r"\let\oldappendix\appendix\renewcommand\appendix{\oldappendix CODE}",
        ]).replace("CODE", code))  # fmt: skip
        enable("environment hook", 0.05 * is_plain, rng.choice([
            r"\AtBeginEnvironment{quote}{CODE}", r"\AfterEndEnvironment{quote}{CODE}",
            r"\AddToHook{env/quote/end}{CODE}",
        ]).replace("CODE", rf"\stepcounter{{{counter}}}"))  # fmt: skip
        enable("showonlyrefs", 0.25 * ("equation" in self.counters.values()), rng.choice([
            r"\usepackage[showonlyrefs]{mathtools}",
            r"\usepackage{mathtools}\mathtoolsset{showonlyrefs=true}",
        ]))  # fmt: skip
        enable("hidden", 0.2, rng.choice([
            r"\usepackage{comment}\excludecomment{draft}",
            r"\usepackage{environ}\NewEnviron{draft}{}",
            r"\NewDocumentEnvironment{draft}{+b}{}{}",
            r"\newif\iflong\longtrue\NewDocumentEnvironment{draft}{+b}{\iflong#1\fi}{}",
            r"\usepackage{verbatim}\newenvironment{draft}{\comment}{\endcomment}",
            r"\usepackage{version}\excludeversion{draft}",
        ]) * (self.document_class != "memoir")
            or r"\NewDocumentEnvironment{draft}{+b}{}{}")  # fmt: skip
        enable("switch", 0.15, rf"\newif\iffull\full{rng.choice(['true', 'false'])}")
        enable("input path", 0.08, r"\makeatletter\def\input@path{{parts/}}\makeatother")
        enable("hyperref", 0.06 * (self.backend != "ntheorem"), r"\usepackage{hyperref}")
        enable("cleveref", 0.06 * (self.backend != "ntheorem"), r"\usepackage{cleveref}")
        # Counter changes through programming layers.
        enable(
            "expl3", 0.005 * is_plain, rf"\ExplSyntaxOn\setcounter{{{counter}}}{{2}}\ExplSyntaxOff"
        )
        enable("xstring", 0.005 * is_plain, r"\usepackage{xstring}"
               rf"\IfSubStr{{ab}}{{c}}{{\setcounter{{{counter}}}{{4}}}}{{}}")  # fmt: skip

    def create_label(self, prefix="s"):
        self.label_count += 1
        return f"{prefix}:{self.label_count}"

    def render_statement(self):
        rng, name, label = self.rng, self.rng.choice(ENVIRONMENTS), self.create_label()
        body = "Some claim holds." + (self.render_display() if rng.random() < 0.15 else "")
        text = rf"\label{{{label}}} {body}"
        note, variant = rng.choice(["", "", "[Some name]"]), rng.random()
        if self.backend == "tcolorbox":
            if name in ("theorem", "lemma"):
                arguments = rng.choice([f"{{Name}}{{{label[2:]}}}", f"[label={label}]{{Name}}{{}}"])
            else:
                arguments = f"[label={label}]{{Name}}"
            return rf"\begin{{{name}}}{arguments}{body}\end{{{name}}}"
        if self.backend == "thmtools" and variant < 0.15:
            command = "restated" + "".join(chr(97 + int(digit)) for digit in label[2:])
            return (
                rf"\begin{{restatable}}{note}{{{name}}}{{{command}}}{text}\end{{restatable}}"
                + f"\n\\{command}*\n" * (variant < 0.08)
            )
        if self.backend == "apxproof" and variant < 0.4:
            proof = "\\begin{proof}\nClear.\n\\end{proof}\n"
            return f"\\begin{{{name}rep}}{note}{text}\\end{{{name}rep}}\n{proof}"
        if self.backend == "proof-at-the-end" and variant < 0.5:
            option = rng.choice(["end", "normal", "end,restate", "all end"])
            return (
                rf"\begin{{theoremEnd}}[{option}]{{{name}}}{note}{text}\end{{theoremEnd}}"
                r"\begin{proofEnd}Clear.\end{proofEnd}"
            )
        return rf"\begin{{{name}}}{note}{text}\end{{{name}}}"

    def render_display(self):
        label = self.create_label("e")
        display = self.rng.choice(DISPLAYS)
        is_referenced = "LABEL" in display and self.rng.random() < 0.5
        return (
            display.replace("LABEL", rf"\label{{{label}}}")
            + rf" See \eqref{{{label}}}." * is_referenced
        )

    def render_item(self):
        rng, features = self.rng, self.features
        kind = self.choose_weighted({
            "statement": 55, "display": 15, "subsection": 10, "counter": 3, "quote": 2, "input": 3,
            "hidden": 10 * ("hidden" in features), "switch": 10 * ("switch" in features),
            "deferred": 10 * (self.backend in ("apxproof", "proof-at-the-end")),
        })  # fmt: skip
        if kind == "display":
            return "Text " + self.render_display()
        if kind == "subsection":
            return (
                rng.choice([r"\subsection{Part}", r"\subsection{Part}", r"\subsection*{Part}"])
                + " Text."
            )
        if kind == "counter" and self.backend != "tcolorbox":
            code = rng.choice([r"\setcounter{C}{5}", r"\addtocounter{C}{2}", r"\stepcounter{C}"])
            return code.replace("C", self.choose_counter())
        if kind == "quote":
            return r"\begin{quote}Text.\end{quote}"
        statement = self.render_statement()
        if kind == "input":
            name = f"part{len(self.files)}"
            self.files[f"parts/{name}.tex"] = statement + "\n"
            return rf"\input{{{'' if 'input path' in features else 'parts/'}{name}}}"
        if kind == "switch":
            return f"\\iffull\n{statement}\n\\fi"
        if kind in ("hidden", "deferred") and "proof" not in statement:
            deferring_name = "toappendix" if self.backend == "apxproof" else "textAtEnd"
            name = "draft" if kind == "hidden" else deferring_name
            return f"\\begin{{{name}}}\n{statement}\n\\end{{{name}}}"
        return statement

    def render_sections(self, count):
        parts = []
        for index in range(count):
            if self.top_level == "chapter" and (not index or self.rng.random() < 0.4):
                parts.append(r"\chapter{Chapter}")
            is_starred = index and self.rng.random() < 0.1
            parts.append(rf"\section{'*' if is_starred else ''}{{Section}} Text.")
            parts += (self.render_item() for _ in range(self.rng.randint(2, 6)))
        return "\n\n".join(parts)

    def build_body(self):
        rng = self.rng
        parts = [self.render_sections(rng.randint(1, 3))]
        if "appendices" in self.features:
            for _ in range(rng.randint(1, 2)):
                appendix = self.render_sections(rng.randint(1, 2))
                parts += [
                    r"\begin{appendices}",
                    appendix,
                    r"\end{appendices}",
                    self.render_sections(1),
                ]
        elif self.backend != "apxproof" and (
            "appendix hook" in self.features or rng.random() < 0.5
        ):
            command = r"\appendices" if self.document_class == "IEEEtran" else r"\appendix"
            parts += [command, self.render_sections(rng.randint(1, 2))]
        if self.backend == "proof-at-the-end":
            parts.append(r"\textEnd{}\printProofs")
        return "\n\n".join(parts)


def generate_paper(seed, index):
    """Return the files of paper `index` for `seed`, by path."""
    return PaperBuilder(random.Random(f"{seed}/{index}")).build_files()

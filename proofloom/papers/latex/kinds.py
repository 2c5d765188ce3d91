"""Maps multilingual headings and environment names to statement kinds."""

import re
import unicodedata
from functools import lru_cache

PROOF = "proof"

# Words after `|` are abbreviations, which match environment names but not headings.
_SYNONYMS = {
    "theorem": "theorems theoreme teorema satz hauptsatz stelling twierdzenie veta tetel sats "
    "teorem теорема θεώρημα 定理 정리 | thm theo th teo thrm theor tm thr mainthm",
    "lemma": "lemme lema lemat hilfssatz lemmas sublemma лемма лема λήμμα 引理 補題 보조정리 "
    "| lem lm lemm le",
    "proposition": "proposicion proposicao proposizione propositie stwierdzenie tvrzeni "
    "предложение утверждение твердження πρόταση 命题 命題 명제 | prop propo pro prp pr propn",
    "corollary": "corollaire corolario corollario korollar folgerung gevolg wniosek dusledek "
    "следствие наслідок πόρισμα 推论 推論 系 따름정리 | cor coro corol coroll crl",
    "definition": "definitions definicion definicao definizione definitie definicja definice "
    "определение означення ορισμός 定义 定義 정의 | def defn defi dfn df defin",
    "remark": "remarks remarque remarques bemerkung anmerkung observacion observacao osservazione "
    "opmerking uwaga poznamka замечание зауваження παρατήρηση 注记 注記 注意 注 "
    "| rem rmk rk rema rmks",
    "example": "examples exemple exemples ejemplo exemplo esempio beispiel voorbeeld przykład "
    "priklad пример приклад παράδειγμα 例 例子 예 | ex exa exam exmp expl eg",
    "conjecture": "conjetura conjectura congettura vermutung vermoeden εικασία 猜想 予想 | conj",
    "claim": "assertion affirmation afirmacion behauptung ισχυρισμός 断言 | clm",
    "exercise": "exercises exercice ejercicio exercicio esercizio aufgabe ubung упражнение άσκηση "
    "练习 練習 习题 演習 | exer exo exc",
    "problem": "problems probleme problema задача проблема πρόβλημα 问题 問題 | prob",
    "question": "questions frage pregunta domanda вопрос | ques qn",
    "assumption": "assumptions annahme voraussetzung предположение 假设 假設 仮定 | assum asm",
    "hypothesis": "hypotheses hypothese hipotesis ipotesi гипотеза υπόθεση | hyp",
    "axiom": "axioms axiome axioma assioma аксиома αξίωμα 公理 | ax",
    "notation": "notations notacion notazione обозначение 记号 | notn",
    "convention": "conventions konvention 约定 約定 |",
    "property": "properties propriete propiedad eigenschaft свойство 性质 |",
    "observation": "beobachtung | obs",
    "fact": "facts fait fakt |",
    "construction": "konstruktion | constr",
    "counterexample": "gegenbeispiel contraejemplo 反例 |",
    "scholium": "scholie |",
    PROOF: "proofs preuve demonstration beweis beweisskizze demostracion demonstracao prova prueba "
    "dimostrazione bewijs dowod dukaz bizonyitas bevis доказательство доведення απόδειξη 证明 證明 "
    "証明 증명 sketch | pf prf dem demo",
}
_PROOF_ENVIRONMENT = re.compile(
    r"(?!.*(tree|box|step|case|figure|rule|sys|enum|item|list|logic)).*proof"
)
_ENVIRONMENT_VARIANT = re.compile(
    r"(?:my|main|intro|named)?(theorem|lemma|proposition|corollary|definition|conjecture)\w{0,2}"
)
_WORD = re.compile(r"[^\W\d_]+")

PROVABLE_KINDS = {"theorem", "lemma", "proposition", "corollary", "claim", "fact", "observation"}


def fold_case_and_accents(text: str) -> str:
    """Return `text` case-folded and without combining accents."""
    letters = unicodedata.normalize("NFD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


_KIND_BY_WORD = {
    fold_case_and_accents(word): kind
    for kind, synonyms in _SYNONYMS.items()
    for word in [kind, *synonyms.split("|")[0].split()]
}
_KIND_BY_ABBREVIATION = {
    word: kind for kind, synonyms in _SYNONYMS.items() for word in synonyms.split("|")[1].split()
}


@lru_cache(maxsize=4096)
def find_kinds(heading: str) -> tuple[str, ...]:
    """Return the statement kinds that occur in the plain-text `heading`, in order."""
    return tuple(
        _KIND_BY_WORD[word]
        for word in _WORD.findall(fold_case_and_accents(heading))
        if word in _KIND_BY_WORD
    )


@lru_cache(maxsize=4096)
def infer_environment_kind(environment: str) -> str | None:
    """Return the statement kind implied by the name `environment`, or None."""
    name = fold_case_and_accents(environment).rstrip("*")
    if kind := _KIND_BY_WORD.get(name) or _KIND_BY_ABBREVIATION.get(name):
        return kind
    if _PROOF_ENVIRONMENT.match(name):
        return PROOF
    variant = _ENVIRONMENT_VARIANT.fullmatch(name)
    return variant[1] if variant else None


def infer_named_kind(word: str) -> str | None:
    """Return the statement kind that `word` names, possibly abbreviated or in the plural."""
    singular = re.sub("ies$", "y", word).removesuffix("s")
    kind = infer_environment_kind(word) or infer_environment_kind(singular)
    return None if kind == PROOF else kind


def infer_kind(heading: str, environment: str) -> str:
    """Return the kind implied by `heading` or `environment`, or else the lower-case heading."""
    if kinds := find_kinds(heading):
        return kinds[0]
    environment_kind = infer_environment_kind(environment)
    if heading and (
        environment_kind == PROOF or (heading.isascii() and heading.isalpha() and heading[5:])
    ):
        environment_kind = None
    fallback = heading if _WORD.search(heading) else environment.rstrip("*")
    return environment_kind or fallback.lower()

import pytest

THEOREM = r"\begin{theorem}[Fixed point theorem]\label{t}T\end{theorem}"
LEMMA = r"\begin{lemma}\label{l}L\end{lemma}"
REMARK = r"\begin{remark}R\end{remark}"


def render_proof(text, heading=""):
    return r"\begin{proof}" + (heading and f"[{heading}]") + text + r"\end{proof}"


def get_proofs_by_body(document):
    return {statement.body: statement.proof for statement in document.statements if statement.proof}


@pytest.mark.parametrize(
    "deferred",
    [
        render_proof("P", r"Proof of Theorem~\ref{t}"),
        render_proof("P", r"Proof of \cref{t} using induction"),
        render_proof("P", "Proof of Theorem 1"),
        render_proof("P", "Proof of Thm.~1"),
        render_proof("P", r"D\'emonstration du th\'eor\`eme 1"),
        render_proof("P", "Proof of the fixed point theorem"),
        render_proof("P", "Proof of the theorem"),
        render_proof(r"\proves{t}P"),
        r"We can now prove Theorem \ref{t}." + render_proof("P"),
        r"\section{Proof of Theorem \ref{t}}" + render_proof("P"),
        r"\section{Proof of Theorem \ref{t}} P \section{Next} Prose.",
        r"{\renewcommand\proofname{Proof of Theorem \ref{t}}" + render_proof("P") + "}",
        r"\begin{wrapped}{t}P\end{wrapped}",
        r"\begin{byhand}{Theorem \ref{t}}P\end{byhand}",
        "\n\n" + r"\noindent{\bf Proof of Theorem \ref{t}.} P \qed Prose.",
        r"\noindent\textbf{Proof of Theorem} \ref{t}. P \hfill\rule{2mm}{2mm}" + "\n\nProse.",
        r"\begin{again}{t}T\end{again}" + render_proof("P"),
    ],
)
def test_deferred_proof_attaches_to_referenced_statement(document_factory, deferred):
    preamble = r"""
        \newenvironment{wrapped}[1]{\begin{proof}[Proof of \ref{#1}]}{\end{proof}}
        \newenvironment{byhand}[1]{\par\noindent\textit{Proof of #1.}}{\hfill$\Box$}
        \newtheorem*{rep}{\reptitle}
        \newenvironment{again}[1]{\def\reptitle{Theorem \ref{#1}}\begin{rep}}{\end{rep}}"""
    assert get_proofs_by_body(document_factory(THEOREM + LEMMA + deferred, preamble)) == {"T": "P"}


@pytest.mark.parametrize(
    "direct",
    [
        render_proof("P"),
        render_proof("P", "Sketch"),
        render_proof("P", "Proof, following Euler"),
        REMARK + render_proof("P"),
        r"We use it to prove Theorem \ref{t}." + render_proof("P"),
        r"\begin{sketch}P\end{sketch}",
        r"\begin{IEEEproof}P\end{IEEEproof}",
        r"\begin{dem}P\end{dem}",
        r"\proof P \endproof Prose.",
        r"\noindent\emph{Proof.} P \hfill$\square$" + "\n\nProse.",
    ],
)
def test_proof_attaches_to_preceding_statement(document_factory, direct):
    preamble = r"""\newenvironment{sketch}{\begin{proof}[Proof sketch]}{\end{proof}}
        \newtheorem*{dem}{D\'emonstration}"""
    assert get_proofs_by_body(document_factory(THEOREM + LEMMA + direct, preamble)) == {"L": "P"}


def test_nested_proof_attaches_to_nested_claim(document_factory):
    inner = r"\begin{claim}\label{c}C\end{claim}" + render_proof("Q")
    theorem, claim = document_factory(THEOREM + render_proof(f"Start {inner} end")).statements
    assert (claim.label, claim.proof) == ("c", "Q")
    assert theorem.proof == r"Start \begin{claim}C\end{claim}\begin{proof}Q\end{proof} end"
    assert theorem.proof_labels == []


def test_proof_inside_statement_attaches_to_enclosing_statement(document_factory):
    assert get_proofs_by_body(
        document_factory(r"\begin{lemma}L" + render_proof("P") + r"\end{lemma}")
    ) == {"L": "P"}


@pytest.mark.parametrize("prose", ["So:", ""])
def test_proof_after_proved_lemma_attaches_to_unproved_theorem(document_factory, prose):
    assert get_proofs_by_body(
        document_factory(THEOREM + LEMMA + render_proof("Q") + prose + render_proof("P"))
    ) == {
        "T": "P",
        "L": "Q",
    }


def test_multiple_proofs_concatenate_and_joint_proof_attaches_to_both(document_factory):
    assert get_proofs_by_body(
        document_factory(LEMMA + render_proof("P") + render_proof("Q", "Second proof"))
    ) == {"L": "P\n\nQ"}
    joint = render_proof("P", r"Proof of Theorem \ref{t} and Lemma \ref{l}")
    assert get_proofs_by_body(document_factory(THEOREM + LEMMA + joint)) == {"T": "P", "L": "P"}


def test_proof_of_restatement_attaches_to_original(document_factory):
    original = r"\begin{restatable}{theorem}{main}T\end{restatable}"
    assert get_proofs_by_body(
        document_factory(original + LEMMA + r"\main*" + render_proof("P"))
    ) == {"T": "P"}


def test_proof_techniques_heading_does_not_start_a_proof(document_factory):
    assert (
        get_proofs_by_body(document_factory(THEOREM + r"\paragraph{Proof techniques} We count."))
        == {}
    )


def test_proof_after_typed_statement_attaches_to_it(document_factory):
    body = THEOREM + r"\noindent{\bf Lemma A.} {\it Typed.}" + render_proof("P")
    assert get_proofs_by_body(document_factory(body)) == {"Typed.": "P"}


@pytest.mark.parametrize(
    ("heading", "expected_proof"),
    [
        (r"Proof of Theorem 1 assuming Lemma~\ref{l}", r"(assuming Lemma~\ref{l}) P"),
        (r"Proof of \cref{t} using \cref{l}", r"(using \cref{l}) P"),
        (r"Proof of \cref{t} (given Lemma 2)", r"(given Lemma 2) P"),
        (r"Proof of Theorem 1, by \cite[Lemma 3]{k}.", r"(by \cite[Lemma 3]{k}) P"),
        (r"Proof that \ref{l} implies \ref{t}", r"(Proof that \ref{l} implies \ref{t}) P"),
        (r"\ref{l} $\Rightarrow$ \ref{t}", r"(\ref{l} $\Rightarrow$ \ref{t}) P"),
        ("Theorem 1, (i) implies (ii)", "(Theorem 1, (i) implies (ii)) P"),
        (r"Lemmas 2 and 3 imply Theorem 1", "(Lemmas 2 and 3 imply Theorem 1) P"),
        (r"Proof of \cref{t} by induction", "P"),
    ],
)
def test_premises_in_proof_heading_precede_the_proof(document_factory, heading, expected_proof):
    document = document_factory(THEOREM + LEMMA + render_proof("P", heading))
    assert get_proofs_by_body(document) == {"T": expected_proof}


def test_unmatched_proof_is_listed_as_dropped(document_factory):
    document = document_factory(THEOREM + r"\section{Other}" + render_proof("P"))
    assert get_proofs_by_body(document) == {}
    assert [dropped.reason for dropped in document.dropped] == [
        "no statement was found for this proof"
    ]


@pytest.mark.parametrize(
    ("subjects", "expected_bodies"),
    [
        ("Theorems 1 and 3", "AC"),
        (r"Theorem \ref{a}(i) \& Theorem \ref{b}(ii)", "AB"),
        (r"Theorems \ref{a}--\ref{c}", "ABC"),
        (r"\crefrange{a}{c}", "ABC"),
        (r"\cref{a,c}", "AC"),
        ("Theorem 1, Part 2", "A"),
        ("Theorem 1 (2)", "A"),
        (r"Theorem \ref{a} for $n = 2$ or 3", "A"),
    ],
)
def test_joint_proof_attaches_to_each_listed_statement(document_factory, subjects, expected_bodies):
    theorems = "".join(rf"\begin{{theorem}}\label{{{x}}}{x.upper()}\end{{theorem}}" for x in "abc")
    document = document_factory(theorems + LEMMA + render_proof("P", f"Proof of {subjects}"))
    assert get_proofs_by_body(document) == dict.fromkeys(expected_bodies, "P")


@pytest.mark.parametrize(
    ("text", "expected_body"),
    [
        (r"(of Theorem \ref{t}) P", "T"),
        (r"{\bf Proof of Theorem 1.} P", "T"),
        (r"(Theorem~\ref{t}) P", "T"),
        (r"Theorem \ref{t} gives P", "L"),
        ("(1) P", "L"),
        ("Of course P", "L"),
    ],
)
def test_subject_at_start_of_proof_text_selects_statement(document_factory, text, expected_body):
    document = document_factory(THEOREM + LEMMA + render_proof(text))
    assert get_proofs_by_body(document) == {expected_body: text}


@pytest.mark.parametrize(
    ("proofs", "expected", "dropped_count"),
    [
        (render_proof("P", r"Proof of Theorem \ref{missing}"), {}, 1),
        (render_proof("Q") + render_proof("P", "Proof of Lemma 9"), {"L": "Q"}, 1),
        (render_proof("Q") + render_proof(r"\proves{missing}P"), {"L": "Q"}, 1),
        (render_proof("P", r"Proof of Lemma \ref{misspelled}"), {"L": "P"}, 0),
        (render_proof("P", "Proof of Proposition 1"), {"L": "P"}, 0),
    ],
)
def test_proof_of_unknown_statement_attaches_only_to_compatible_one(
    document_factory, proofs, expected, dropped_count
):
    document = document_factory(LEMMA + proofs)
    assert (get_proofs_by_body(document), len(document.dropped)) == (expected, dropped_count)


def test_solution_attaches_to_exercise_after_unproved_theorem(document_factory):
    body = THEOREM + r"\begin{exercise}E\end{exercise}" + render_proof("P", "Solution")
    assert get_proofs_by_body(document_factory(body)) == {"E": "P"}


def test_proof_after_remark_attaches_to_statement_whose_note_it_names(document_factory):
    theorem = r"\begin{theorem}[Orthogonality]T\end{theorem}"
    deferred = render_proof("P", "Proof of orthogonality relation")
    document = document_factory(theorem + LEMMA + render_proof("Q") + REMARK + deferred)
    assert get_proofs_by_body(document) == {"T": "P", "L": "Q"}


def test_proof_of_equation_attaches_to_statement_whose_proof_has_it(document_factory):
    outline = render_proof(r"\[x\label{e}\]")
    body = THEOREM + outline + LEMMA + render_proof("Q") + render_proof("P", r"Proof of \eqref{e}")
    assert get_proofs_by_body(document_factory(body)) == {"T": "\\[x\\label{e}\\]\n\nP", "L": "Q"}

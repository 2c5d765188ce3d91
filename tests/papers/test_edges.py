import json

import pytest

from proofloom.home import Home
from proofloom.papers.add import add_papers
from proofloom.papers.parsing import parse_paper
from proofloom.papers.sources.locations import locate_papers
from tests.support.papers import materialize_assets, query_rows, write_paper


def render_statement(kind, label, body="Something holds for every object.", proof=None, note=None):
    heading = rf"\begin{{{kind}}}" + (f"[{note}]" if note else "")
    text = rf"{heading}\label{{{label}}} {body} \end{{{kind}}}" + "\n"
    return text + (rf"\begin{{proof}} {proof} \end{{proof}}" + "\n" if proof else "")


LEMMA_A = render_statement(
    "lemma", "a", r"It holds that \begin{equation}\label{eq} x = y. \end{equation}"
)
LEMMA_B = render_statement("lemma", "b", note="Ruzsa triangle inequality")


@pytest.fixture
def edge_extractor(tmp_path):
    def parse_edges(*parts):
        result = parse_paper(locate_papers(write_paper(tmp_path / "p", "\n".join(parts)))[0])
        return {(edge["src_id"][2:], edge["dep_id"][2:]): edge["rules"] for edge in result.edges}

    return parse_edges


@pytest.mark.parametrize(
    ("proof", "expected"),
    [
        (r"By \ref{a}.", {"a": "reference"}),
        (r"By \eqref{eq}, and \ref{c} itself.", {"a": "reference"}),
        (r"By \Cref{a, b}.", {"a": "reference", "b": "reference"}),
        (r"By \crefrange{a}{b}.", {"a": "reference", "b": "reference"}),
        (r"By \hyperref[b]{that}, and \ref{sec:absent}.", {"b": "reference"}),
        (r"\uses{a} Clear.", {"a": "uses"}),
        ("By the previous lemma.", {"b": "continuation"}),
        ("By the preceding two lemmas.", {"a": "continuation", "b": "continuation"}),
        ("By Lemma~1.1.", {"a": "written_number"}),
        ("By Lemma 1.12 and Lemma 1.1.2 and Theorem 1.1.", {}),
        (r"By \cite[Lemma 1.1]{k} and Lemma 1.2 of \cite{k}.", {}),
        ("By the Ruzsa\n triangle inequality.", {"b": "written_name"}),
    ],
)
def test_references_in_proof_create_edges_with_expected_rule(edge_extractor, proof, expected):
    actual = edge_extractor(LEMMA_A, LEMMA_B, render_statement("theorem", "c", proof=proof))
    assert actual == {("c", dep): [rule] for dep, rule in expected.items()}


def test_label_with_braces_is_referenced(edge_extractor):
    theorem = render_statement("theorem", "c", proof=r"By \ref{L^{2}}.")
    assert edge_extractor(render_statement("lemma", "L^{2}"), theorem) == {
        ("c", "L^{2}"): ["reference"]
    }


def test_unknown_uses_label_is_rejected(tmp_path):
    body = LEMMA_A + render_statement("theorem", "c", proof=r"\uses{a, typo} Clear.")
    result = parse_paper(locate_papers(write_paper(tmp_path / "p", body))[0])
    assert [(edge["src_id"], edge["dep_id"]) for edge in result.edges] == [("p@c", "p@a")]
    assert result.rejects == [("p", r"no edge for \uses{typo} in p@c: no statement has this label")]


def test_prose_edge_requires_cue_or_proximity_and_earlier_target(edge_extractor):
    later_lemma, filler = render_statement("lemma", "d"), "More words stand here. " * 9
    distant_prose = rf"We met Lemma \ref{{b}} before. {filler}"
    cued_prose = rf"Using Lemma \ref{{a}} we go on. {filler} See \ref{{d}}."
    assert edge_extractor(
        LEMMA_A, LEMMA_B, distant_prose, cued_prose, render_statement("theorem", "c"), later_lemma
    ) == {("c", "a"): ["prose_reference"]}


def test_corollary_without_reference_depends_on_previous_result(edge_extractor):
    remark = render_statement("remark", "r")
    assert edge_extractor(LEMMA_A, LEMMA_B, remark, render_statement("corollary", "c")) == {
        ("c", "b"): ["continuation"]
    }
    with_reference = render_statement("corollary", "c", proof=r"By \ref{a}.")
    assert edge_extractor(LEMMA_A, LEMMA_B, with_reference) == {("c", "a"): ["reference"]}


def test_notation_edge_targets_nearest_preceding_definition(edge_extractor):
    actual = edge_extractor(
        render_statement("lemma", "early", "A tidy set is small."),
        render_statement("definition", "old", r"A set is a \emph{tidy set} if it is finite."),
        render_statement("definition", "new", r"From now on a \emph{tidy set} may be countable."),
        render_statement(
            "definition", "rk", r"Put $\operatorname{rk}(X) := \operatorname{dim} X$."
        ),
        render_statement("lemma", "use", r"Tidy sets have $\operatorname{rk}(X) = 0$."),
        render_statement("lemma", "other", r"An untidy set has $\operatorname{dim} X > 0$."),
    )
    assert actual == {("use", "new"): ["defined_term"], ("use", "rk"): ["defined_symbol"]}


@pytest.mark.parametrize(
    ("definition", "note"),
    [
        (r"A map $f$ is \emph{right continuous} if it has no jump.", None),
        ("A map $f$ is right continuous on $T$ if it has no jump.", None),
        ("A map with no jump is called right-continuous.", None),
        ("Let $T$ be a set. A right continuous map on $T$ is a map with no jump.", None),
        (r"We use this name for a map with \emph{no} jump.", "Smoothness, right continuous"),
    ],
)
def test_term_links_to_its_definition_beyond_adjacent_statements(edge_extractor, definition, note):
    actual = edge_extractor(
        render_statement("definition", "d", definition, note=note),
        *(render_statement("lemma", f"other{index}") for index in range(15)),
        render_statement("lemma", "use", "Every right continuous map is measurable."),
    )
    assert actual == {("use", "d"): ["defined_term"]}


def test_notation_edge_implied_by_another_dependency_is_omitted(edge_extractor):
    actual = edge_extractor(
        render_statement("definition", "f", r"A \emph{filtration} is an increasing family."),
        render_statement("definition", "m", r"A \emph{martingale} is adapted to a filtration."),
        render_statement("lemma", "a", "A martingale for a filtration converges."),
        render_statement("lemma", "b", "Martingales are bounded.", proof=r"By \ref{a}."),
        render_statement("lemma", "c", "Martingales are integrable.", proof=r"\uses{a} Clear."),
    )
    assert set(actual) == {("m", "f"), ("a", "m"), ("b", "a"), ("c", "a"), ("c", "m")}


def test_llm_replies_produce_notation_edges_and_precision_scores(home, tmp_path, scripted_llm):
    def generate_reply(prompt):
        if "<first>" in prompt:
            return f"```json\n{json.dumps({'depends': 'By ' in prompt})}\n```"
        if "garbled" in prompt:
            return "I cannot tell."
        notation = {"defines": ["$N(G)$"], "uses": []} if "Put" in prompt else None
        return json.dumps(notation or {"defines": [], "uses": ["N(H)"] if "N(H)" in prompt else []})

    scripted_llm.reply = generate_reply
    parts = [
        render_statement("definition", "n", "Put $N(G) = 1$ for every group."),
        render_statement("lemma", "a", "Then $N(H)$ is positive."),
        render_statement("lemma", "b", "A garbled statement.", proof=r"By \ref{a}."),
    ]
    home = Home.open()
    add_papers(home, [write_paper(tmp_path / "p", "".join(parts))])
    materialize_assets(home, "edge_quality", "informal_edges")
    assert query_rows(
        home, "SELECT src_id, dep_id, methods, rules FROM informal_edges ORDER BY 1"
    ) == [
        ("p@a", "p@n", ["notation"], ["llm_notation"]),
        ("p@b", "p@a", ["deterministic"], ["reference"]),
    ]
    assert query_rows(home, "SELECT item FROM rejects") == [("p@b",)]
    assert query_rows(
        home, 'SELECT extractor, "precision", judge FROM edge_quality ORDER BY 1'
    ) == [
        ("deterministic", 1.0, "openai/scripted"),
        ("notation", 0.0, "openai/scripted"),
    ]


def test_blueprint_scores_exclude_the_uses_rule(home, tmp_path):
    parts = [
        LEMMA_A,
        LEMMA_B,
        render_statement("theorem", "c", proof=r"\uses{a, b} By \ref{a}."),
        render_statement("theorem", "d", proof=r"\uses{a} By \ref{b} and Lemma 1.1."),
        render_statement("theorem", "e", proof=r"By \ref{b}."),
    ]
    add_papers(home, [write_paper(tmp_path / "p", "".join(parts))])
    materialize_assets(home, "edge_quality", "informal_edges")
    assert query_rows(home, "SELECT extractor, proposed, correct, expected FROM edge_quality") == [
        ("all", 3, 2, 3),
        ("deterministic", 2, 1, 3),
        ("heuristic", 1, 1, 3),
        ("notation", 0, 0, 3),
    ]


def test_forward_reference_creates_edge_unless_it_is_an_announcement(edge_extractor):
    actual = edge_extractor(
        render_statement("remark", "r", r"This will be used in Lemma \ref{a}."),
        render_statement("theorem", "t", r"Assume \eqref{eq} holds.", proof=r"See Lemma \ref{b}."),
        LEMMA_A,
        LEMMA_B,
    )
    assert actual == {("t", "a"): ["reference"], ("t", "b"): ["reference"]}


def test_statement_nested_in_proof_creates_edge(edge_extractor):
    assert edge_extractor(render_statement("theorem", "t", proof=f"First, {LEMMA_B} Done.")) == {
        ("t", "b"): ["nested"]
    }

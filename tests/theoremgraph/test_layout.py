import csv

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from proofloom.core.errors import InvalidInputError
from proofloom.home import Home
from proofloom.papers.add import add_papers
from proofloom.pipeline.theoremgraph.add import add_theoremgraph
from proofloom.pipeline.theoremgraph.files import load_csv_table
from proofloom.pipeline.theoremgraph.formal import strip_declaration_name
from proofloom.pipeline.theoremgraph.layout import CSV_LAYOUTS
from proofloom.search.engine import Engine
from proofloom.warehouse import engine
from tests.search.library import add_library, add_paper, materialize_assets, query_rows, run_cli
from tests.support.papers import write_paper

OPEN_PAPER_ID, CLOSED_PAPER_ID = "2401.00001", "math/0611800"
CHAIN = 'Every bounded chain, "long" or short,\nhas a supremum.'
RELEASE = {
    "paper_arxiv": [
        {
            "paper_id": "p1",
            "arxiv_id": OPEN_PAPER_ID,
            "title": "On\n chains",
            "authors": ["O'Hara", "A, B"],
        },
        {"paper_id": "p2", "arxiv_id": f"{CLOSED_PAPER_ID}v2", "categories": ["math.CO"]},
        {"paper_id": "p3", "arxiv_id": "2402.00002"},
    ],
    "paper_lean_community": [{"paper_id": "b", "repo_slug": "plan", "updated_at": "2024-01-05 10"}],
    "statement_informal": [
        {
            "statement_id": "s2",
            "paper_id": "p1",
            "kind": "Theorem",
            "body": "It ends.",
            "ordinal": 1,
        },
        {"statement_id": "s1", "paper_id": "p1", "kind": "lemma", "body": CHAIN, "ordinal": 0}
        | {"label": "lem:a"},
        {"statement_id": "s3", "paper_id": "p2", "kind": "lemma", "ordinal": 0, "ref": "2.1"},
        {"statement_id": "s4", "paper_id": "b", "kind": "lemma", "body": "Steps add up."}
        | {"label": "x", "lean": "Top, Base"},
        {"statement_id": "s5", "paper_id": "unlisted", "kind": "lemma", "body": "Lost."},
    ],
    "informal_dependency": [
        {"src_id": "s2", "dep_id": "s1", "location": "proof", "methods": ["deterministic"]},
        {"src_id": "s2", "dep_id": "s1", "location": "body", "methods": ["llm"]},
        {"src_id": "s1", "dep_id": "s3", "cite_id": "p2", "methods": ["heuristic"]},
        {"src_id": "s3", "cite_id": "p1", "methods": ["deterministic"]},
        {"src_id": "s4", "dep_id": "s2", "methods": ["deterministic"]},
        {"src_id": "s1", "cite_key": "book", "methods": ["deterministic"]},
    ],
    "slogan": [
        {"statement_id": "s2", "prompt_name": p, "model_name": "m", "slogan": text}
        | {"insufficient_context": lacking}
        for p, text, lacking in (("a", "Unclear.", True), ("b", "The walrus halts.", False))
    ],
    "paper_lean_repo": [{"paper_id": f"r{n}", "repo_slug": f"Lib_v{n}"} for n in (1, 2)],
    "statement_formal": [
        {"statement_id": key, "paper_id": repo, "kind": kind, "decl_name": name, "module": "Lib"}
        for key, repo, kind, name in (
            ("d1", "r1", "def", "Base"),
            ("d2", "r2", "thm", "Top"),
            ("d3", "r1", "thm", "Top"),
        )
    ],
    "formal_dependency": [
        {"src_id": "d2", "dep_id": "d1", "edge_type": "sig", "position": "hyp"},
        {"src_id": "d2", "dep_id": "d1", "edge_type": "sig", "position": "conclusion"},
        {"src_id": "d3", "dep_id": "d1", "edge_type": "proof"},
        {"src_id": "d1", "dep_id": "d1", "edge_type": "def"},
    ],
}


def write_release(directory, tables=RELEASE):
    """Write `tables` as CSV files with Python's `csv` module, as the authors' exporter does."""
    directory.mkdir(exist_ok=True)
    for name, records in tables.items():
        with (directory / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, CSV_LAYOUTS[name].header.split())
            writer.writeheader()
            writer.writerows(records)
    return directory


@pytest.fixture(autouse=True)
def disabled_embedder(monkeypatch):
    monkeypatch.setenv("PROOFLOOM_SEARCH__REPRESENTATIONS", "[]")


def test_import_has_searchable_rows_and_edges_until_replaced_by_source(home, tmp_path):
    imported = add_theoremgraph(home, "public", write_release(tmp_path / "release"))
    assert (imported.months, imported.withheld_count) == (["2006-11", "2024-01"], 1)
    assert [part[1:3] for part in imported.parts] == [
        (4, 3),
        (5, 4),
        (2, 1),
        (6, 5),
        (3, 2),
        (4, 2),
    ]
    materialize_assets(home, "search", "informal_edges")

    assert query_rows(
        home, "SELECT paper_id, title, authors, categories FROM papers ORDER BY 1"
    ) == [
        (OPEN_PAPER_ID, "On chains", ["O'Hara", "A, B"], []),
        (CLOSED_PAPER_ID, None, [], ["math.CO"]),
        ("plan", None, [], []),
    ]
    search = Engine(Home.open()).search
    assert search("a bounded chain")[0][::6] == (f"{OPEN_PAPER_ID}@lem:a", CHAIN)
    theorem = search("walrus")[0]
    assert (theorem.kind, theorem.tagline) == ("theorem", "The walrus halts.")
    edges = "SELECT src_id, dep_id, dep_paper_id, methods FROM informal_edges ORDER BY ALL"
    assert query_rows(home, edges) == [
        (f"{OPEN_PAPER_ID}@lem:a", f"{CLOSED_PAPER_ID}@lemma-0", CLOSED_PAPER_ID, ["heuristic"]),
        (theorem.id, f"{OPEN_PAPER_ID}@lem:a", OPEN_PAPER_ID, ["deterministic", "notation"]),
        (f"{CLOSED_PAPER_ID}@lemma-0", None, OPEN_PAPER_ID, ["deterministic"]),
        ("plan@x", theorem.id, OPEN_PAPER_ID, ["deterministic"]),
    ]
    assert query_rows(
        home, "SELECT src_id, dep_id, edge_type, role FROM formal_edges ORDER BY 3"
    ) == [
        ("public:Top", "public:Base", "proof", None),
        ("public:Top", "public:Base", "sig", "both"),
    ]

    add_papers(
        home, [write_paper(tmp_path / OPEN_PAPER_ID), write_paper(tmp_path / "plan")], "2023-05"
    )
    materialize_assets(home, "informal_edges")
    assert query_rows(home, "SELECT paper_id, month, snapshot IS NULL FROM papers ORDER BY 1") == [
        (OPEN_PAPER_ID, "2023-05", False),
        (CLOSED_PAPER_ID, "2006-11", True),
        ("plan", "2023-05", False),
    ]
    assert [edge[0] for edge in query_rows(home, edges)] == [
        f"{OPEN_PAPER_ID}@thm:b",
        f"{CLOSED_PAPER_ID}@lemma-0",
        "plan@thm:b",
    ]


def test_export_and_import_round_trip_the_graph(home, tmp_path):
    add_library(home)
    add_paper(home)
    body = r"\begin{lemma}=1 and $\alpha$, ``so''.\end{lemma}\input{missing}"
    body += r"\begin{lemma}Hence é.\end{lemma}"
    add_papers(
        home, [write_paper(tmp_path / OPEN_PAPER_ID, body, title=r"It's here}\author{O'Hara")]
    )
    materialize_assets(home, "informal_edges", "taglines")
    directory = tmp_path / "out"
    assert run_cli(home, "export", directory, "--format", "theoremgraph").exit_code == 0
    for name, layout in CSV_LAYOUTS.items():
        with (directory / f"{name}.csv").open(newline="", encoding="utf-8") as file:
            header, *records = csv.reader(file)
        assert header == layout.header.split() and records
        assert not any(cell.startswith("=") for record in records for cell in record)

    other = Home.open(tmp_path / "other")
    assert run_cli(other, "add", "theoremgraph", "lib", directory).exit_code == 0
    materialize_assets(other, "informal_edges", "declarations")
    for query in (
        "SELECT paper_id, month, title, arxiv_id, authors, url FROM papers",
        "SELECT * EXCLUDE (imported_from, section, targets) FROM statements",
        "SELECT src_id, dep_id, dep_paper_id, methods FROM informal_edges",
        "SELECT id, kind, module, signature, docstring FROM declarations",
        "SELECT src_id, dep_id, edge_type, role FROM formal_edges",
    ):
        assert (
            query_rows(other, f"{query} ORDER BY ALL")
            == query_rows(home, f"{query} ORDER BY ALL")
            != []
        )


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("slogan", b"statement_id;slogan;model_name\n", "no column statement_id"),
        ("slogan", b'statement_id,slogan,model_name\ns1,"cut off', "slogan.csv is not well-formed"),
        ("slogan", b"statement_id,slogan,model_name\ns1,caf\xe9,m\n", "not well-formed"),
        ("statement_informal", b"statement_id,paper_id,kind,body\ns,q,lemma,x\n", "No paper_id"),
    ],
)
def test_malformed_csv_raises_and_registers_nothing(home, tmp_path, name, data, cause):
    directory = write_release(tmp_path / "release")
    (directory / f"{name}.csv").write_bytes(data)
    with pytest.raises(InvalidInputError, match=cause):
        add_theoremgraph(home, "public", directory)
    assert not home.storage.list_relative_keys("corpora") and not home.storage.read(
        "papers/imported.json"
    )


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("a\\,\"'\n{}é$#", min_size=1), max_size=5))
def test_arbitrary_text_round_trips_through_csv(tmp_path, texts):
    write_release(tmp_path, {"slogan": [{"slogan": text} for text in texts]})
    with engine.connect_duckdb() as database:
        load_csv_table(database, "slogan", tmp_path / "slogan.csv")
        assert [text for (text,) in database.sql("SELECT slogan FROM slogan").fetchall()] == texts


def test_declarations_keep_slogans_and_get_normalized_kinds(home, tmp_path, scripted_llm):
    declarations = [
        ("d1", "r1", "theorem", "Tree.size_pos", "Tree.size_pos.{u} (t : Tree) :\n  0 < t.size"),
        ("d2", "r2", "thm", "Tree.size_pos", ""),
        ("d3", "r1", "ind", "Tree", ""),
        ("d4", "r1", "ctor", "Tree.leaf", "Tree.leaf : Tree"),
    ]
    columns = "statement_id", "paper_id", "kind", "decl_name", "body"
    slogans = [
        ("d2", "Every tree has a node.", False),
        ("d3", "A branching hierarchy.", False),
        ("d4", "Unclear.", True),
    ]
    tables = {
        "paper_lean_repo": RELEASE["paper_lean_repo"],
        "statement_formal": [
            dict(zip(columns, row, strict=True), module="Lib") for row in declarations
        ],
        "slogan": [
            {"statement_id": key, "model_name": "m", "slogan": text, "insufficient_context": flag}
            for key, text, flag in slogans
        ],
    }
    imported = add_theoremgraph(home, "public", write_release(tmp_path / "release", tables))
    assert imported.parts[2][:3] == ("slogans", 3, 2)
    scripted_llm.reply = lambda prompt: "The smallest tree."
    materialize_assets(Home.open(), "search")

    query = (
        "SELECT name, kind, signature, tagline, method FROM declarations JOIN taglines USING (id)"
    )
    assert sorted(query_rows(home, query)) == [
        ("Tree", "inductive", "", "A branching hierarchy.", "imported"),
        ("Tree.leaf", "constructor", ": Tree", "The smallest tree.", "llm:openai/scripted"),
        ("Tree.size_pos", "theorem", "(t : Tree) : 0 < t.size", slogans[0][1], "imported"),
    ]
    assert len(scripted_llm.prompts) == 1
    assert Engine(Home.open()).search("branching hierarchy")[0].name == "Tree"


@given(
    name=st.lists(st.sampled_from(["a", "α'", "b?", "c₁", "«a b»"]), min_size=1).map(".".join),
    prefix=st.sampled_from(["", "_private.Lib.Basic.0."]),
    universes=st.sampled_from(["", ".{u}", ".{u_1,\n  u_2}"]),
    separator=st.sampled_from([" ", "\n  "]),
    signature=st.sampled_from([": Nat", "{α : Type u} : a.{u} = a", "(a : b) : a"]),
)
def test_only_the_leading_name_is_stripped(name, prefix, universes, separator, signature):
    body = f"{name}{universes}{separator}{signature}"
    assert strip_declaration_name(body, prefix + name) == signature
    assert strip_declaration_name(signature, name) == signature
    assert strip_declaration_name(f"{name}_x : T", name) == f"{name}_x : T"


def test_imported_ids_are_unique_if_a_label_ends_in_a_duplicate_suffix(home, tmp_path):
    statements = [
        {"statement_id": f"s{index}", "paper_id": "b", "ordinal": index, "label": label}
        for index, label in enumerate(["x~2", "x", "x"])
    ]
    tables = RELEASE | {"statement_informal": statements}
    add_theoremgraph(home, "public", write_release(tmp_path / "release", tables))
    materialize_assets(home, "statements")
    ids = query_rows(home, "SELECT id FROM statements ORDER BY position")
    assert ids == [("plan@x~2",), ("plan@x",), ("plan@x~2~2",)]

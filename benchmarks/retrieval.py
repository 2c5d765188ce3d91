"""Compare search with BM25 on the declarations in PROOFLOOM_HOME: quality and warm latency.

    python -m benchmarks.retrieval QUERIES.jsonl... [--groups] [--ablate]

A query is skipped if `fair` is false or none of its `gold` is indexed. Each set is also scored in
two halves that share no answer. A file with `premise_groups` is scored with and without
`--premises`, by the fraction of those groups that contain a result.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from proofloom.home import Home
from proofloom.search.calibration.cases import get_fold
from proofloom.search.engine import Engine, SearchResult
from proofloom.search.evaluation import evaluate_retrieval
from proofloom.search.index.lexical import LEXICAL_INDEX_NAMES
from proofloom.search.index.shard import IndexShard
from proofloom.search.retrieval.candidates import CandidateRetriever, FilteredShard
from proofloom.search.retrieval.fusion import WEIGHTS
from proofloom.search.retrieval.query import parse_query
from proofloom.search.retrieval.query_file import parse_query_file
from proofloom.search.retrieval.query_terms import QueryTerms
from proofloom.warehouse.catalog import fetch_current_artefacts


class BM25:
    """A BM25 baseline over the index's glossary-expanded terms."""

    def __init__(self, shard: IndexShard) -> None:
        self.shard, self.retriever = shard, CandidateRetriever([FilteredShard(shard, (), ())])

    def search(self, query: str, limit: int) -> list[SearchResult]:
        query_terms = QueryTerms(parse_query(query), [self.shard])
        words = dict(
            zip(query_terms.terms[query_terms.words], query_terms.idf.tolist(), strict=False)
        )
        hits = (self.retriever.search_terms(words, part, limit) for part in LEXICAL_INDEX_NAMES)
        rows, scores = map(np.concatenate, zip(*hits, strict=True))
        names = self.shard.entries["name"].take(rows[np.argsort(-scores)[:limit]]).to_pylist()
        return [SearchResult("", name, 0, "", "", "", "", "", None) for name in names]


class TimedEngine:
    def __init__(self, engine: Engine | BM25) -> None:
        self.engine, self.times = engine, []

    def search(self, query: str, limit: int) -> list[SearchResult]:
        start = time.process_time(), time.perf_counter()
        results = self.engine.search(query, limit)
        self.times.append((time.process_time() - start[0], time.perf_counter() - start[1]))
        return results


def print_scores(label: str, timed: TimedEngine, queries: list[dict], groups: bool) -> None:
    total, *parts = evaluate_retrieval(
        timed, queries, ("half", "kind", "style") if groups else ("half",)
    )
    cpu, wall = 1000 * np.array(timed.times).T
    print(f"{label}: {total}")
    print(
        f"  CPU: mean {cpu.mean():.1f} ms, 95th percentile {np.percentile(cpu, 95):.1f} ms", end=""
    )
    print(f"; wall: 95th percentile {np.percentile(wall, 95):.1f} ms", *parts, sep="\n  ")


def print_premise_recall(label: str, engine: Engine | BM25, queries: list[dict]) -> None:
    recalls = []
    for query in queries:
        names = [result.name for result in engine.search(query["query"], 50)]
        if groups := [set(g["names"]) for g in query["premise_groups"] if g["in_corpus"]]:
            recalls.append([np.mean([bool(g & {*names[:n]}) for g in groups]) for n in (10, 50)])
    print(
        f"{label}: {len(recalls)} queries, recall at 10 and 50:", np.mean(recalls, axis=0).round(3)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--groups", action="store_true", help="also by kind and style")
    parser.add_argument("--ablate", action="store_true", help="disable each component in turn")
    arguments, home = parser.parse_args(), Home.open()
    [shard] = map(IndexShard, fetch_current_artefacts(home, "corpus_index").values())
    names, full_engine = set(shard.entries["name"].to_pylist()), Engine(home, formality="formal")
    full_engine.warm_up()
    engines = {"search": full_engine, "BM25": BM25(shard)}
    for component in WEIGHTS if arguments.ablate else ():
        engines[f"no {component}"] = Engine(
            home, formality="formal", without=[component], previous=full_engine
        )
    for file in arguments.files:
        queries = parse_query_file(file.read_bytes(), str(file))
        if "premise_groups" in queries[0]:
            premises = {"premises": full_engine.with_filters(formality="formal", premises=True)}
            for label, engine in (premises | engines).items():
                print_premise_recall(f"{file.stem}, {label}", engine, queries)
            continue
        queries = [q for q in queries if q.get("fair", True) and names & {*q["gold"]}]
        for query in queries:
            query["half"] = "AB"[get_fold(query)]
        for label, engine in engines.items():
            groups = arguments.groups and engine is full_engine
            print_scores(f"{file.stem}, {label}", TimedEngine(engine), queries, groups)


if __name__ == "__main__":
    main()

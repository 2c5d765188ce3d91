"""Recall and latency of the retriever and its baselines, on the goals that `collect` wrote."""

import time
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.sparse import csc_array
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.premises.goals import Goal, read_goals
from proofloom.search.premises.retriever import PremiseRetriever
from proofloom.search.premises.scope import Scope

LIMIT = 32
#: Tokens are the words of a name, numbers and single symbols.
TOKEN_PATTERN = r"[^\W_]+|[^\w\s()\[\]{},.:]"


class TextBaselines:
    """BM25 (k1 1.2, b 0.75) over each theorem's name and signature, and the most used theorems."""

    def __init__(self, retriever: PremiseRetriever) -> None:
        columns = retriever.library.theorems.select(["id", "name", "signature"]).to_pydict()
        self._names = np.array(columns["name"], object)
        self._indices = {theorem_id: index for index, theorem_id in enumerate(columns["id"])}
        self._vectorizer = CountVectorizer(token_pattern=TOKEN_PATTERN)
        texts = map(" ".join, zip(columns["name"], columns["signature"], strict=True))
        weights = csc_array(self._vectorizer.fit_transform(texts), dtype=float)
        lengths, frequencies = weights.sum(axis=1), np.diff(weights.indptr)
        idf = np.log(1 + (len(lengths) - frequencies + 0.5) / (frequencies + 0.5))
        saturation = weights.data + 1.2 * (0.25 + 0.75 * lengths[weights.indices] / lengths.mean())
        weights.data *= 2.2 * np.repeat(idf, frequencies) / saturation
        self._weights = weights

    def rank_names(self, goal: Goal, scope: Scope) -> dict[str, list[str]]:
        local = np.array([self._indices[premise.id] for premise in scope.local_premises], int)
        pool = np.concatenate([np.flatnonzero(scope.imported), local])
        query = self._vectorizer.transform([goal.state])
        scores = {
            "BM25": self._weights[:, query.indices] @ np.ones(query.nnz),
            "Most used": scope.user_counts,
        }
        return {
            system: list(self._names[pool[np.argsort(-values[pool])[:LIMIT]]])
            for system, values in scores.items()
        }


def rank_variants(retriever: PremiseRetriever, goal: Goal, scope: Scope) -> dict[str, list[str]]:
    """Rank without the trees, and with the inputs that each client provides."""
    all_modules = retriever.create_scope().imported & scope.evidence
    variants = {
        "Without trees": (PremiseRetriever(retriever.library, None), goal.state, scope),
        "No notation, no order": (retriever, goal.plain_state, replace(scope, is_ordered=False)),
        "No scope, no local premises": (
            retriever,
            goal.state,
            replace(retriever.create_module_scope(goal.module, 0), imported=all_modules),
        ),
    }
    return {
        label: [premise.name for premise in variant.rank_premises(state, variant_scope, LIMIT)]
        for label, (variant, state, variant_scope) in variants.items()
    }


def format_recall(rows: list[tuple[str, float]]) -> str:
    """Return the mean recall of `rows`, and its 95% interval from resampling their modules."""
    counts, totals = Counter(module for module, _ in rows), Counter()
    for module, recall in rows:
        totals[module] += recall
    by_module = np.array([(totals[module], counts[module]) for module in counts])
    draws = np.random.default_rng(0).choice(by_module, (2000, len(by_module))).sum(axis=1)
    low, high = np.quantile(draws[:, 0] / draws[:, 1], [0.025, 0.975])
    return f"{totals.total() / len(rows):.3f} ({low:.2f} to {high:.2f}), {len(rows)} goals"


def evaluate_split(retriever_directory: Path, goal_directory: Path) -> None:
    retriever = PremiseRetriever.load(retriever_directory)
    baselines, recalls = TextBaselines(retriever), defaultdict(list)
    milliseconds, pool_sizes, answer_counts, invisible_count = [], [], [], 0
    for file in sorted(goal_directory.glob("*.jsonl")):
        visible_names, goals = read_goals(file)
        for goal in goals:
            start = time.process_time()
            scope = retriever.create_module_scope(goal.module, goal.line)
            premises = retriever.rank_premises(goal.state, scope, LIMIT)
            milliseconds.append(1000 * (time.process_time() - start))
            pool_sizes.append(scope.imported.sum() + len(scope.local_premises))
            answer_counts.append(len(goal.answers))
            invisible_count += sum(
                premise.module != goal.module and premise.name not in visible_names
                for premise in premises
            )
            results = {"Proofloom": [premise.name for premise in premises]}
            results |= baselines.rank_names(goal, scope) | goal.selectors
            if goal.selectors:
                results |= rank_variants(retriever, goal, scope)
            for system, names in results.items():
                recall = len(set(names[:LIMIT]) & set(goal.answers)) / len(goal.answers)
                if system in ("Proofloom", "BM25", "Most used"):
                    recalls[goal.kind, system].append((goal.module, recall))
                    recalls["all", system].append((goal.module, recall))
                if goal.selectors:
                    recalls["sample", system].append((goal.module, recall))
    for (subset, system), rows in sorted(recalls.items()):
        print(f"{subset:8} {system:28} Recall@{LIMIT} {format_recall(rows)}")
    print("CPU ms, median, 95% and 99%:", np.quantile(milliseconds, [0.5, 0.95, 0.99]).round(1))
    print("Theorems in scope, minimum, median and maximum:", np.quantile(pool_sizes, [0, 0.5, 1]))
    print(f"Answers per goal: {np.mean(answer_counts):.2f}")
    print(f"Imported results that Lean does not have in scope: {invisible_count}")

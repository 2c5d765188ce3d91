"""The threads of a search: its shared helper pool, and the BLAS and OpenMP threads."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import OpenBLASController, ThreadpoolController

from proofloom.search.blas_threads import SharedBlasLimit
from proofloom.search.engine import Engine
from proofloom.search.retrieval.candidates import MAX_HELPER_THREADS
from proofloom.search.retrieval.ranker import Ranker


def test_blas_limit_is_restored_by_the_last_thread_to_exit():
    controller, limit = ThreadpoolController().select(threading_layer="pthreads"), SharedBlasLimit()

    def get_thread_counts():
        return {library["num_threads"] for library in controller.info()}

    with controller.limit(limits=2), ThreadPoolExecutor(1) as other_thread:
        OpenBLASController.clear_controlling_thread()
        with limit:
            other_thread.submit(limit.__enter__).result()
        counts_while_held = get_thread_counts()
        other_thread.submit(limit.__exit__).result()
        assert (counts_while_held, get_thread_counts()) == ({1}, {2})


def test_openmp_threads_do_not_spin():
    environment = os.environ | {"OMP_DISPLAY_ENV": "VERBOSE"}
    del environment["OMP_WAIT_POLICY"]
    command = [sys.executable, "-c", "import proofloom, faiss"]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "GOMP_SPINCOUNT = '0'" in process.stderr


def test_concurrent_searches_return_the_results_of_sequential_ones(indexed_home):
    engine = Engine(indexed_home)
    queries = ["gcd is commutative", "Nat.gcd", "permutation of a list", "$a + b = b + a$"] * 3
    expected = [engine.search(query) for query in queries]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(engine.search, queries)) == expected
    assert all(expected)


def test_searches_share_their_helper_threads(indexed_home, monkeypatch):
    threads, search_terms = set(), Ranker._search_terms

    def record_thread(*arguments):
        threads.add(threading.current_thread())
        return search_terms(*arguments)

    monkeypatch.setattr(Ranker, "_search_terms", record_thread)
    engine = Engine(indexed_home)
    for _ in range(3 * MAX_HELPER_THREADS):
        engine.search("gcd is commutative")
    assert 0 < len(threads) <= 1 + MAX_HELPER_THREADS

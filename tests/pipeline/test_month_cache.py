import random
from dataclasses import replace
from itertools import product

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from proofloom.warehouse import month_cache
from proofloom.warehouse.month_cache import CACHE_PREFIX, MonthCache

SCHEMA = pa.schema({"first": pa.string(), "second": pa.string(), "value": pa.int64()})
CACHE = MonthCache("products", SCHEMA, ("first", "second"), checkpoint_interval=2)


def update_products(home, versions, cache=CACHE, failing_month=None):
    """Return the cached product of each pair of `versions`, and the months that were computed."""
    computed = []

    def compute_rows(new, cached):
        if failing_month in new:
            raise InterruptedError
        computed.extend(new)
        pairs = [*product(new, new + cached), *product(cached, new)]
        rows = [{"first": a, "second": b, "value": versions[a] * versions[b]} for a, b in pairs]
        yield pa.Table.from_pylist(rows, SCHEMA)

    files = cache.update_rows(home.storage, versions, compute_rows, home.directory)
    return sorted(tuple(row.values()) for row in pq.read_table(files).to_pylist()), computed


@pytest.mark.parametrize(("interval", "tail_ratio"), [(2, 0), (100, 0), (1, 2), (100, 6)])
def test_rows_equal_a_full_computation_after_any_changes(home, monkeypatch, interval, tail_ratio):
    monkeypatch.setattr(month_cache, "MAX_TAIL_RATIO", tail_ratio)
    generator, previous = random.Random(0), {}
    for _ in range(30):
        months = generator.sample("abcdef", generator.randint(0, 6))
        versions = {month: generator.randint(2, 3) for month in months}
        rows, computed = update_products(
            home, versions, replace(CACHE, checkpoint_interval=interval)
        )
        assert rows == sorted((a, b, versions[a] * versions[b]) for a in months for b in months)
        assert computed == sorted(month for month, _ in versions.items() - previous.items())
        previous = versions


def test_added_months_rewrite_only_the_tail_until_it_is_merged(home):
    cache, versions = replace(CACHE, checkpoint_interval=100), dict.fromkeys("abcdefghijklmnop", 1)
    base_key, tail_key = f"{CACHE_PREFIX}/products.parquet", f"{CACHE_PREFIX}/products.tail.parquet"
    update_products(home, versions, cache)
    base = home.storage.read(base_key)
    for month, version, has_tail in (
        ("q", 2, True),
        ("q", 3, True),
        ("r", 4, True),
        ("s", 5, False),
    ):
        versions[month] = version
        rows, computed = update_products(home, versions, cache)
        assert rows == [(a, b, versions[a] * versions[b]) for a in versions for b in versions]
        assert computed == [month]
        assert home.storage.exists(tail_key) == (home.storage.read(base_key) == base) == has_tail


@pytest.mark.parametrize("months", [[], ["a"], ["i"], ["b", "i"]])
def test_iter_rows_selects_the_rows_that_involve_a_month(home, months):
    versions = dict.fromkeys("abcdefgh", 1)
    update_products(home, versions)
    update_products(home, versions := versions | {"i": 1})
    files = CACHE.update_rows(home.storage, versions, None, home.directory)
    rows = pa.Table.from_batches(CACHE.iter_rows(files, months), SCHEMA).to_pylist()
    expected = [pair for pair in product(versions, repeat=2) if not set(pair).isdisjoint(months)]
    assert sorted((row["first"], row["second"]) for row in rows) == expected


def test_tail_of_another_base_is_ignored(home):
    versions, tail_key = dict.fromkeys("abcdefgh", 1), f"{CACHE_PREFIX}/products.tail.parquet"
    update_products(home, versions)
    update_products(home, versions | {"i": 2})
    stale_tail, changed_versions = home.storage.read(tail_key), versions | {"a": 3, "i": 2}
    expected, _ = update_products(home, changed_versions)
    home.storage.write(tail_key, stale_tail)
    assert update_products(home, changed_versions) == (expected, [])


def test_interrupted_update_resumes_from_its_checkpoint(home):
    versions = dict.fromkeys("abcde", 1)
    with pytest.raises(InterruptedError):
        update_products(home, versions, failing_month="d")
    rows, computed = update_products(home, versions)
    assert (len(rows), computed) == (25, ["c", "d", "e"])


def test_truncated_file_is_recomputed(home):
    expected = update_products(home, {"a": 2, "b": 3})
    key = f"{CACHE_PREFIX}/products.parquet"
    home.storage.write(key, home.storage.read(key)[:-20])
    assert update_products(home, {"a": 2, "b": 3}) == expected

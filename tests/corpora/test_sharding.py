import re
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from proofloom.corpora.sharding import (
    MAX_SIZE_FACTOR,
    compute_shard_key,
    split_into_shards,
)
from proofloom.lean_env.module_names import (
    get_module_path,
    has_name_prefix,
    join_module_name,
    split_name,
)
from proofloom.lean_env.project import Module

parts = st.lists(st.text("aB_1 -.'α數", min_size=1, max_size=4), min_size=1, max_size=3)


def compute_shard_names(numbers, average):
    modules = [Module(f"M{number:04}", "") for number in sorted(numbers)]
    return [tuple(module.name for module in shard) for shard in split_into_shards(modules, average)]


@given(st.sets(st.integers(0, 2000), max_size=200), st.integers(1, 8))
def test_shards_partition_modules_within_size_limit(numbers, average):
    shards = compute_shard_names(numbers, average)
    assert [name for shard in shards for name in shard] == [f"M{n:04}" for n in sorted(numbers)]
    assert all(0 < len(shard) <= MAX_SIZE_FACTOR * average for shard in shards)


def test_adding_module_changes_at_most_two_shards():
    numbers = set(range(0, 2000, 2))
    before = set(compute_shard_names(numbers, 16))
    changed_counts = [
        len(before - set(compute_shard_names(numbers | {new}, 16))) for new in range(1, 2000, 50)
    ]
    assert 40 < len(before) < 90
    assert max(changed_counts) <= 2
    assert sum(changed_counts) <= len(changed_counts) * 1.1


@given(parts)
def test_module_name_round_trips_and_gives_valid_shard_key(components):
    name = join_module_name(components)
    assert split_name(name) == components
    assert re.fullmatch(r"c\.[A-Za-z0-9_.-]+", compute_shard_key("c", [Module(name, "")]))


def test_module_paths_and_prefixes_use_whole_components():
    assert get_module_path(Path("src"), "A.«b-c.d»") == Path("src/A/b-c.d.lean")
    assert has_name_prefix("Init.Data.List.Basic", "Init.Data.List")
    assert not has_name_prefix("Init.Data.Lists", "Init.Data.List")

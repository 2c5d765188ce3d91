import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError
from proofloom.search.embedding import encoders
from proofloom.search.embedding.cache import CachedEmbedder
from proofloom.search.embedding.config import (
    PROFILE_DEFAULTS,
    EmbeddingConfig,
    get_embedding_config,
)
from proofloom.search.embedding.encoders import (
    GpuOffloadingEncoder,
    SentenceTransformerEncoder,
    open_encoder,
)
from proofloom.search.embedding.token_batches import split_by_length
from proofloom.settings import Settings

CONFIG = EmbeddingConfig(PROFILE_DEFAULTS["cpu"][0], quantise=True, max_tokens=128)
TEXTS = ["Addition is commutative.", "m gcd n ∣ m", "", "a long list of words " * 100]


def test_int8_vectors_agree_with_sentence_transformers():
    quantized, reference = open_encoder(CONFIG), open_encoder(CONFIG._replace(quantise=False))
    assert [type(e) is SentenceTransformerEncoder for e in (quantized, reference)] == [False, True]
    assert not reference._model[0].model.use_kernels
    assert (quantized.encode(TEXTS) * reference.encode(TEXTS)).sum(axis=1).min() > 0.97


@given(st.lists(st.integers(1, 300), max_size=60), st.integers(1, 2000))
def test_token_batches_partition_texts_within_budget(lengths, token_budget):
    batches = list(split_by_length(lengths, token_budget))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        assert len(batch) == 1 or len(batch) * max(lengths[i] for i in batch) <= token_budget


@pytest.mark.parametrize("has_gpu", [True, False])
def test_only_large_inputs_are_offloaded_in_bfloat16(monkeypatch, has_gpu):
    monkeypatch.setattr(encoders, "has_bfloat16_gpu", lambda: has_gpu)
    monkeypatch.setattr(encoders, "MIN_GPU_TEXTS", len(TEXTS))
    cpu_encoder = open_encoder(CONFIG)
    expected, encoder = cpu_encoder.encode(TEXTS), GpuOffloadingEncoder(cpu_encoder, CONFIG)
    assert np.array_equal(encoder.encode(TEXTS[:3]), expected[:3])
    vectors = encoder.encode(TEXTS)
    assert np.array_equal(vectors, expected) != has_gpu
    assert (vectors * expected).sum(axis=1).min() > 0.97
    assert not has_gpu or str(encoder._bulk_encoder._model.dtype) == "torch.bfloat16"


def test_vector_is_independent_of_batch():
    encoder = open_encoder(CONFIG)
    unbatched = np.concatenate([encoder.encode([text]) for text in TEXTS])
    assert np.array_equal(encoder.encode(TEXTS), unbatched)


def test_cache_encodes_each_text_once_per_config(home):
    first = CachedEmbedder(home.storage, CONFIG)
    vectors = first.embed_texts([*TEXTS[:3], TEXTS[0]])
    second = CachedEmbedder(home.storage, CONFIG)
    cached_vectors = second.embed_texts([TEXTS[2], "new", TEXTS[0], TEXTS[1]])
    other = CachedEmbedder(home.storage, CONFIG._replace(max_tokens=8))
    other.embed_texts(TEXTS[:1])
    assert (first.embedded_count, second.embedded_count, other.embedded_count) == (3, 1, 1)
    assert np.array_equal(cached_vectors[[2, 3, 0, 2]], vectors)
    assert np.allclose(np.linalg.norm(cached_vectors, axis=1), 1)


def test_directory_without_model_raises_error_with_path(tmp_path, home):
    with pytest.raises(EnvironmentSetupError, match=tmp_path.name):
        open_encoder(
            get_embedding_config(Settings(search={"embedder": str(tmp_path)}), home.storage)
        )


def test_default_config_keeps_released_cache_key(home):
    assert get_embedding_config(home.settings, home.storage).key == "0d4b365979ae6c3200e6"
    CachedEmbedder(home.storage, CONFIG).embed_texts(["This pins the model."])
    pinned = get_embedding_config(home.settings, home.storage)
    assert pinned.commit
    assert pinned.key == pinned.cache_key == "0d4b365979ae6c3200e6"


def test_qwen_gets_mathematical_instructions_by_default(home):
    config = get_embedding_config(Settings(profile="gpu"), home.storage)
    assert "mathematical" in config.query_instruction
    assert "mathematical" in config.document_instruction
    released = EmbeddingConfig("Qwen/Qwen3-Embedding-8B", False, 1024)
    assert released.key not in (config.key, config.cache_key)
    plain = get_embedding_config(
        Settings(profile="gpu", search={"document_instruction": ""}), home.storage
    )
    assert plain.key != plain.cache_key == released.key


@pytest.mark.parametrize("quantise", [True, False])
def test_instruction_is_prepended_for_each_role(quantise):
    plain = CONFIG._replace(quantise=quantise)
    expected = open_encoder(plain).encode(["find: primes", "fact: primes"])
    encoder = open_encoder(
        plain._replace(query_instruction="find: ", document_instruction="fact: ")
    )
    actual = [encoder.encode(["primes"], role)[0] for role in ("query", "document")]
    assert np.allclose(actual, expected, atol=1e-5)


def test_only_a_document_instruction_invalidates_cached_documents(home):
    configs = [
        CONFIG,
        CONFIG._replace(query_instruction="a "),
        CONFIG._replace(document_instruction="a "),
    ]
    embedded_counts = []
    for config in configs:
        (embedder := CachedEmbedder(home.storage, config)).embed_texts(TEXTS[:1])
        embedded_counts.append(embedder.embedded_count)
    assert embedded_counts == [1, 0, 1]
    assert len({config.key for config in configs}) == 3


def test_instruction_that_fills_the_token_limit_is_rejected():
    with pytest.raises(InvalidInputError, match=r"search\.query_instruction"):
        open_encoder(CONFIG._replace(query_instruction="word " * 200))

"""A model hub on the loopback interface, and tiny random models to publish on it."""

import hashlib
import json
import re
import string
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from proofloom.search.embedding.encoders import open_encoder

ROUTE = re.compile(r"(?:/api/models)?/([^/]+/[^/]+)(?:/(revision|tree|resolve)/([^/]+)/?(.*))?")
DIMENSIONS = 32


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}
        self.requests = []

    def publish_commit(self, repository, directory):
        """Store the files of `directory` as the new `main` commit, and return its hash."""
        paths = sorted(path for path in directory.rglob("*") if path.is_file())
        files = {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
        commit = hashlib.sha1(b"".join(files.values())).hexdigest()
        revisions = self.repositories.setdefault(repository, {})
        revisions["main"] = revisions[commit] = commit, files
        return commit


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        route = ROUTE.fullmatch(unquote(urlsplit(self.path).path))
        if not route or route[1] not in self.server.repositories:
            return self.send_body(b"", 404, {"X-Error-Code": "RepoNotFound"})
        repository, action, revision, name = route.groups()
        if not (snapshot := self.server.repositories[repository].get(revision or "main")):
            return self.send_body(b"", 404, {"X-Error-Code": "RevisionNotFound"})
        commit, files = snapshot
        hashes = {path: hashlib.sha1(content).hexdigest() for path, content in files.items()}
        headers = {"X-Repo-Commit": commit}
        if action == "resolve":
            if name not in files:
                return self.send_body(b"", 404, headers | {"X-Error-Code": "EntryNotFound"})
            return self.send_body(files[name], 200, headers | {"ETag": f'"{hashes[name]}"'})
        reply = {"id": repository, "sha": commit, "siblings": [{"rfilename": p} for p in files]}
        if action == "tree":
            reply = [
                {"type": "file", "path": path, "size": len(content), "oid": hashes[path]}
                for path, content in files.items()
                if path.startswith(name)
            ]
        return self.send_body(json.dumps(reply).encode(), 200, headers)

    do_HEAD = do_GET

    def send_body(self, body, status, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def use_empty_caches(monkeypatch, directory):
    """Simulate a machine that has downloaded and compiled no model."""
    monkeypatch.setenv("HF_HUB_CACHE", str(directory / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(directory / "hub"))

    def create_cache_directory(*parts):
        (path := directory.joinpath(*parts)).mkdir(parents=True, exist_ok=True)
        return path

    monkeypatch.setattr(
        "proofloom.search.embedding.encoders.get_cache_directory", create_cache_directory
    )
    open_encoder.cache_clear()


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", server.url)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", server.url)
        # transformers keeps one client, with the endpoint at the time of its first use.
        monkeypatch.setattr("transformers.utils.hub._hf_api", None)
        monkeypatch.setattr(
            "huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE",
            server.url + "/{repo_id}/resolve/{revision}/{filename}",
        )
        use_empty_caches(monkeypatch, tmp_path / "first_machine")
        yield server
        server.shutdown()
    open_encoder.cache_clear()


def _write_model(directory, seed, model_class, config_class, **tokenizer_options):
    import torch
    from transformers import BertTokenizer

    characters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters]
    tokens += [f"##{character}" for character in characters]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    BertTokenizer(vocab=vocabulary, **tokenizer_options).save_pretrained(directory)
    sizes = {"hidden_size": DIMENSIONS, "intermediate_size": DIMENSIONS}
    config = config_class(
        vocab_size=len(tokens), num_hidden_layers=1, num_attention_heads=2, **sizes
    )
    torch.manual_seed(seed)
    model_class(config).save_pretrained(directory)
    return directory


def write_embedder(directory, seed):
    from transformers import BertConfig, BertModel

    _write_model(directory, seed, BertModel, BertConfig)
    modules = [
        {
            "idx": index,
            "name": str(index),
            "path": path,
            "type": f"sentence_transformers.models.{kind}",
        }
        for index, (path, kind) in enumerate((("", "Transformer"), ("1_Pooling", "Pooling")))
    ]
    (directory / "modules.json").write_text(json.dumps(modules))
    (directory / "1_Pooling").mkdir()
    pooling = {"word_embedding_dimension": DIMENSIONS, "pooling_mode_mean_tokens": True}
    (directory / "1_Pooling/config.json").write_text(json.dumps(pooling))
    return directory


def write_chat_model(directory, seed):
    from transformers import LlamaConfig, LlamaForCausalLM

    template = "{% for message in messages %}{{ message.content[-40:] }}{% endfor %}"
    options = {"chat_template": template, "eos_token": "[SEP]"}
    return _write_model(directory, seed, LlamaForCausalLM, LlamaConfig, **options)

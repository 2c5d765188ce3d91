import re
from dataclasses import fields, is_dataclass

from pydantic.alias_generators import to_camel

from proofloom.lean_env import protocol
from proofloom.lean_env.analysis import InductionTarget, LemmaMatch, LocalDeclaration
from proofloom.lean_env.records import Diagnostic, Verdict, VerdictStatus
from proofloom.lean_env.syntax import replace_comments
from proofloom.lean_env.verdict_cache import decode_verdicts, encode_verdicts
from proofloom.lean_env.worker_build import SOURCE_DIRECTORY


def test_python_and_lean_declare_the_same_structures_and_fields():
    source = replace_comments((SOURCE_DIRECTORY / "Worker/Protocol.lean").read_text("utf-8"), "")
    lean_fields = {
        name: set(re.findall(r"^  (\w+)\?? :", body, re.MULTILINE))
        for name, body in re.findall(r"structure (\w+) where(.*?)deriving", source, re.DOTALL)
    }
    python_fields = {
        name: {to_camel(field.name) for field in fields(value)}
        for name, value in vars(protocol).items()
        if is_dataclass(value)
    }
    for named_tuple in (InductionTarget, LemmaMatch, LocalDeclaration):
        python_fields[named_tuple.__name__] = set(map(to_camel, named_tuple._fields))
    assert python_fields == lean_fields


def test_python_and_lean_declare_the_same_ops():
    lean_ops = re.findall(r'\| "(\w+)" =>', (SOURCE_DIRECTORY / "Main.lean").read_text("utf-8"))
    request_types = [
        value for name, value in vars(protocol).items() if re.match(".+Request$", name)
    ]
    assert sorted(request_type.op for request_type in request_types) == sorted(lean_ops)


def test_cached_verdicts_of_format_1_round_trip():
    stored = (
        '{"a": ["accepted"], "b": ["error", "unsolved goals", 2, 4, "⊢ p"], '
        '"c": ["refused", "it is an axiom"], "d": ["timeout", "limit"]}'
    ).encode()
    expected = {
        "a": Verdict(VerdictStatus.ACCEPTED),
        "b": Verdict(VerdictStatus.ERROR, Diagnostic("unsolved goals", 2, 4, "⊢ p")),
        "c": Verdict(VerdictStatus.REFUSED, reason="it is an axiom"),
        "d": Verdict(VerdictStatus.TIMEOUT, reason="limit"),
    }
    assert decode_verdicts(stored) == expected
    assert encode_verdicts(expected) == stored

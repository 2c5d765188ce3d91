"""Prompts, each stored as a Jinja template file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import jinja2

from proofloom.core.hashing import digest_file


@dataclass(frozen=True)
class PromptTemplate:
    path: Path

    @cached_property
    def version(self) -> str:
        """A hash of the template. Include it in the fingerprint of each stage that uses it."""
        return digest_file(self.path)

    @cached_property
    def _template(self) -> jinja2.Template:
        environment = jinja2.Environment(
            undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        return environment.from_string(self.path.read_text(encoding="utf-8"))

    def render(self, **values: object) -> str:
        return self._template.render(**values)

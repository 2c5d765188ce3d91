"""Model-based proposers, which the repair search calls after its rule-based moves fail."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from proofloom.core.errors import EnvironmentSetupError
from proofloom.fix.anonymization import build_failed_proof, create_anonymizer
from proofloom.home import Home
from proofloom.lean_env.records import Diagnostic, Proof
from proofloom.ml.checkpoints import (
    NO_CHECKPOINT,
    Checkpoint,
    find_checkpoint,
    get_default_checkpoint,
)
from proofloom.ml.problem import Problem
from proofloom.repair.proofs import convert_crlf_to_lf
from proofloom.repair.search.records import Proposer

if TYPE_CHECKING:
    from proofloom.ml.lemmas.scopes import ScopeLoader
    from proofloom.ml.repairer import Repairer

logger = logging.getLogger(__name__)

ProposeFunction = Callable[[str, Diagnostic, float], list[str]]

PROMPT_PATH = Path(__file__).with_name("repair.jinja")
LLM_ROUNDS = 3
#: This limit includes reasoning tokens.
LLM_REPLY_TOKENS = 4096


class ProposerFactory:
    """Creates the proposers for a proof: the trained checkpoint, which is free, then the LLM.

    Each model is loaded on first use.
    """

    def __init__(self, home: Home, checkpoint: str | None, seconds: float) -> None:
        selected = None
        if checkpoint != NO_CHECKPOINT:
            selected = (
                find_checkpoint(home.storage, checkpoint)
                if checkpoint
                else get_default_checkpoint(home.storage)
            )
        self._checkpoint_proposer = CheckpointProposer(home, selected) if selected else None
        model = home.settings.llm.get_model("repair")
        self._llm_proposer = LlmProposer(home, model, seconds) if model else None
        self._disabled_names: set[str] = set()

    def create_proposers(self, proof: Proof) -> list[Proposer]:
        proposers = []
        # Checkpoints are trained on theorems only.
        if (local := self._checkpoint_proposer) and proof.kind == "theorem":
            proposers.append(
                self._wrap_proposer(local.name, partial(local.propose_repairs, proof), 1)
            )
        if remote := self._llm_proposer:
            proposers.append(
                self._wrap_proposer(remote.name, partial(remote.propose_repairs, []), LLM_ROUNDS)
            )
        return proposers

    def _wrap_proposer(self, name: str, propose: ProposeFunction, rounds: int) -> Proposer:
        """Wrap `propose` so that an environment error disables the model `name`.

        The search then continues, and still finds the repairs that need no model.
        """

        def try_propose(text: str, diagnostic: Diagnostic, seconds: float) -> list[str]:
            try:
                return [] if name in self._disabled_names else propose(text, diagnostic, seconds)
            except EnvironmentSetupError as error:
                if name not in self._disabled_names:
                    self._disabled_names.add(name)
                    logger.warning(f"Continuing without {name}. {error}")
                return []

        return Proposer(name, try_propose, rounds)


class CheckpointProposer:
    def __init__(self, home: Home, checkpoint: Checkpoint) -> None:
        self.name = f"the trained model {checkpoint.name}"
        self._home = home
        self._checkpoint = checkpoint
        self._lock = threading.Lock()

    @cached_property
    def _repairer(self) -> "Repairer":
        logger.info(f"Loading {self.name}")
        return self._checkpoint.load_repairer(
            self._home.storage, self._home.settings.training.device
        )

    @cached_property
    def _scope_loader(self) -> "ScopeLoader":
        from proofloom.ml.lemmas.scopes import ScopeLoader

        return ScopeLoader(self._home, self._checkpoint.uses_retriever)

    def load_model(self) -> None:
        """Load the model and its candidate lemmas, which the first proposal would otherwise do."""
        if self._repairer and self._checkpoint.lemmas:
            self._scope_loader.get_global_scope("")

    def propose_repairs(
        self, proof: Proof, text: str, diagnostic: Diagnostic, seconds: float
    ) -> list[str]:
        from proofloom.ml.lemmas.ranking import attach_candidate_lemmas

        deadline = time.monotonic() + seconds
        anonymizer = create_anonymizer(proof)
        failure = build_failed_proof(anonymizer, text, diagnostic)
        problem = Problem(
            failure.incorrect, failure.error, failure.line, failure.col, failure.state
        )
        with self._lock:
            if time.monotonic() > deadline:
                return []
            if lemma_count := self._checkpoint.lemmas:
                problem = attach_candidate_lemmas(
                    problem, self._scope_loader.get_global_scope(proof.name), lemma_count
                )
            [proposal] = self._repairer.propose_repairs([problem], deadline=deadline)
        return [anonymizer.restore_name(proposal.repair.proof)] if proposal.repair else []


class LlmProposer:
    def __init__(self, home: Home, model: str, seconds: float) -> None:
        from proofloom.llm.client import LLMClient
        from proofloom.llm.prompt import PromptTemplate

        self.name = f"the LLM {model}"
        defaults = home.settings.llm
        overrides = {"timeout": min(defaults.timeout, seconds), "retries": min(defaults.retries, 1)}
        settings = home.settings.model_copy(update={"llm": defaults.model_copy(update=overrides)})
        self._llm = LLMClient(replace(home, settings=settings), model)
        self._prompt = PromptTemplate(PROMPT_PATH)

    def propose_repairs(
        self, failed_versions: list[Problem], text: str, diagnostic: Diagnostic, seconds: float
    ) -> list[str]:
        """Ask the LLM to repair `text`, and append `text` to `failed_versions`.

        The prompt lists `failed_versions`, so that the model does not repeat them.
        """
        from proofloom.ml.formats import whole

        problem = Problem(
            convert_crlf_to_lf(text),
            diagnostic.error,
            diagnostic.line,
            diagnostic.column,
            diagnostic.goal,
        )
        prompt = self._prompt.render(problem=problem, failures=failed_versions)
        failed_versions.append(problem)
        parse_response = partial(whole.parse_reply, problem)
        [response] = self._llm.complete_prompts(
            [prompt], parse_response, max_tokens=LLM_REPLY_TOKENS
        )
        if isinstance(response, str):
            return [response]
        logger.info(f"No repair from {self.name}. {response.reason}")
        return []

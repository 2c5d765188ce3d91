"""The `[repair]` settings."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from proofloom.core.settings_section import SettingsSection

MutationKind = Literal["theorem", "tactic", "line", "multi_line"]
Share = Annotated[float, Field(ge=0, le=1)]

APRIL_SHARES: dict[MutationKind, float] = {
    "theorem": 0.595,
    "tactic": 0.24,
    "line": 0.07,
    "multi_line": 0.095,
}


class RepairSettings(SettingsSection):
    mutants_per_proof: float = Field(default=7.5, gt=0, le=100)
    """The target number of rejected mutants per proof, averaged over a module. Longer proofs
    compensate for short ones, which have fewer mutations."""
    mix: dict[MutationKind, Share] = Field(default_factory=APRIL_SHARES.copy)
    """Each kind's share of the rejected mutants; APRIL's by default. Omitted kinds get none."""
    mutations_per_mutant: int = Field(default=1, ge=1, le=10)
    """The maximum number of non-overlapping mutations that are combined in one mutant."""
    val_share: Share = 0.1
    """The fraction of modules, or of a dataset's theorems, that is held out for validation."""
    test_share: Share = 0.1
    """The fraction of modules, or of a dataset's theorems, that is held out for testing."""
    attempt_val_share: Share = 0.2
    """The fraction of the problems of registered attempts that is held out for promotions."""
    attempt_test_share: Share = 0.3
    """The fraction of the problems of registered attempts that is held out for testing."""
    fix_seconds: float = Field(default=60, gt=0, allow_inf_nan=False)
    """The search budget of `proofloom fix` for one proof, in seconds of an idle core."""
    learned_order: bool | None = None
    """Whether `proofloom fix` tries its moves in a learned order. By default, once `promotions` has
    found that it repairs more with one. Until then, `true` selects the shipped order, which has
    repaired no more real failures than the hand-set one."""
    use_retriever: Literal["promoted", "always", "never"] = "promoted"
    """When `proofloom fix` uses the premise retriever. By default, once `promotions` has found that
    it repairs more with it."""
    use_edit_rules: bool = True
    """Whether `proofloom fix` uses the learned edit rules, once `promotions` has found that it
    repairs more with them."""
    evaluation_seconds: float = Field(default=5, gt=0, allow_inf_nan=False)
    """The search timeout of the evaluation protocol `search` for one example, in seconds."""
    failure_seconds: float = Field(default=10, gt=0, allow_inf_nan=False)
    """The search timeout for one real failure in `verified_repairs`, `move_weights`, `promotions`
    and `gain_evaluations`, in seconds."""

    @model_validator(mode="after")
    def _validate_shares(self) -> Self:
        if not any(self.mix.values()):
            raise ValueError("mix must have at least one share greater than 0")
        for names in (("val_share", "test_share"), ("attempt_val_share", "attempt_test_share")):
            if sum(getattr(self, name) for name in names) > 1:
                shares = " and ".join(f"{name}={getattr(self, name)}" for name in names)
                raise ValueError(f"{shares} sum to more than 1")
        return self

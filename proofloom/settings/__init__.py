"""Settings, from `PROOFLOOM_*` variables and then from `proofloom.toml` in the home."""

import tomllib
from pathlib import Path

from pydantic import ValidationError
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from proofloom.core.errors import InvalidInputError
from proofloom.core.settings_section import Profile
from proofloom.core.storage.settings import S3Settings
from proofloom.lean_env.settings import LeanSettings
from proofloom.settings.cluster import ClusterSettings
from proofloom.settings.corpora import CorporaSettings, ReleasesSettings
from proofloom.settings.formalize import FormalizeSettings
from proofloom.settings.llm import LLMSettings
from proofloom.settings.papers import PapersSettings
from proofloom.settings.repair import RepairSettings
from proofloom.settings.search import SearchSettings
from proofloom.settings.sensors import SensorsSettings
from proofloom.settings.serve import ServeSettings
from proofloom.settings.training import EvaluationSettings, TrainingSettings

SETTINGS_FILE_NAME = "proofloom.toml"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="PROOFLOOM_", env_nested_delimiter="__", frozen=True
    )

    profile: Profile = "cpu"
    """Selects the default embedder, repair model and training recipe."""
    storage: str | None = None
    """The directory or `s3://` URL of the data that runs share. Default: `storage` in the home."""
    seed: int = 0
    """The random seed of all sampling."""
    corpora: CorporaSettings = CorporaSettings()
    lean: LeanSettings = LeanSettings()
    llm: LLMSettings = LLMSettings()
    repair: RepairSettings = RepairSettings()
    training: TrainingSettings = TrainingSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    papers: PapersSettings = PapersSettings()
    search: SearchSettings = SearchSettings()
    s3: S3Settings = S3Settings()
    cluster: ClusterSettings = ClusterSettings()
    serve: ServeSettings = ServeSettings()
    formalize: FormalizeSettings = FormalizeSettings()
    releases: ReleasesSettings = ReleasesSettings()
    sensors: SensorsSettings = SensorsSettings()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # The file's values are passed as constructor arguments. Environment variables override
        # them.
        return env_settings, init_settings


def load_settings(home_directory: Path) -> Settings:
    """Load `proofloom.toml` from `home_directory`, with `PROOFLOOM_*` variables applied."""
    file = home_directory / SETTINGS_FILE_NAME
    try:
        return Settings(**tomllib.loads(file.read_text("utf-8-sig") if file.exists() else ""))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InvalidInputError(f"{file} is not TOML in UTF-8: {error}") from error
    except ValidationError as error:
        details = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise InvalidInputError(
            f"Invalid setting in {file} or a PROOFLOOM_ variable. {details}"
        ) from error
    except SettingsError as error:
        raise InvalidInputError(f"Invalid PROOFLOOM_ variable: {error}") from error

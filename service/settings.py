"""Settings, from URNSTAT_* environment variables, and the limits that follow from them."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator
from pydantic_core import PydanticCustomError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from compute.budget import Budget

EXPRESS_BODY_BYTES = 2 << 20
# In MiB. A warm process; and what a child holds besides its work, for each MiB of body: the body, and it parsed.
_PROCESS_MB, _PARSED_FACTOR = 450, 10
_Listed = BeforeValidator(
    lambda text: [part.strip() for part in text.split(",") if part.strip()] if isinstance(text, str) else text
)


class Limit(NamedTuple):
    """On one request in one lane."""

    steps: float
    memory: int  # What the work may hold, as it counts it.
    trial: bool = False
    ceiling: int = 0  # What its process may grow by.
    niceness: int = 0
    is_job: bool = False
    kept: int = 0  # What it may stay grown by, between requests.

    def budget(self) -> Budget:
        return Budget(self.steps, self.memory, self.trial)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share"), "urnstat")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="URNSTAT_", env_ignore_empty=True)

    api_keys: Annotated[list[str], NoDecode, _Listed] = Field([], repr=False)
    cors_origins: Annotated[list[str], NoDecode, _Listed] = []
    log_requests: bool = True
    workers: int = Field(1, ge=1)
    pool_size: int | None = Field(None, ge=1)
    queue_size: int = Field(64, ge=0)
    memory_mb: int | None = Field(None, ge=1)
    cache_mb: float = Field(64, ge=0, allow_inf_nan=False)
    work_steps: int = Field(5_000_000_000, ge=10_000_000)
    work_mb: int = Field(640, ge=16)
    max_body_mb: int = Field(64, ge=1)
    max_upload_mb: int = Field(256, ge=1)
    data_dir: Path = Field(default_factory=_data_folder)
    redis_url: SecretStr | None = None
    job_slots: int | None = Field(None, ge=0)
    job_steps: int = Field(3_600_000_000_000, ge=10_000_000)
    job_mb: int = Field(4096, ge=16)
    job_hours: float = Field(24, gt=0, allow_inf_nan=False)
    job_lease_seconds: float = Field(15, ge=1, allow_inf_nan=False)
    max_jobs: int = Field(100, ge=0)
    max_stored_mb: int = Field(1024, ge=1)

    @field_validator("api_keys", mode="wrap")
    @classmethod
    def _check_keys(cls, given: object, parse: Callable[[object], list[str]]) -> list[str]:
        if given and not parse(given):
            raise PydanticCustomError("fault", "It is set, but holds no key")
        return parse(given)

    @field_validator("redis_url")
    @classmethod
    def _check_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("redis://", "rediss://", "unix://")):
            raise PydanticCustomError("fault", "It should start with redis://, rediss:// or unix://")
        return url

    @model_validator(mode="after")
    def _check_memory(self) -> Self:
        if self.memory_mb and self.memory_mb < (least := self.bound_mb(1)):
            advice = "Raise it, or lower URNSTAT_JOB_MB, URNSTAT_WORK_MB, URNSTAT_MAX_BODY_MB or URNSTAT_MAX_UPLOAD_MB"
            raise PydanticCustomError("fault", f"URNSTAT_MEMORY_MB: These settings need {least:,}. {advice}")
        return self

    @property
    def jobs_at_once(self) -> int:
        """In `urnstat serve`, which leaves a shared queue to `urnstat worker`."""
        return int(not self.redis_url) if self.job_slots is None else self.job_slots

    @property
    def held_bytes(self) -> int:
        """Of bodies and answers on their way through one worker."""
        return max(self.max_upload_mb, 4 * self.max_body_mb) + 16 << 20

    def _limit(self, steps: int, work_mb: int, body_mb: int, niceness: int) -> Limit:
        kept = int(self.cache_mb + 128) << 20
        ceiling = kept + (int(1.25 * work_mb) + _PARSED_FACTOR * body_mb + 64 << 20)
        return Limit(steps, work_mb << 20, ceiling=ceiling, niceness=niceness, kept=kept)

    @property
    def direct_limit(self) -> Limit:
        body_mb = max(self.max_body_mb, 3 * self.max_upload_mb // _PARSED_FACTOR)
        return self._limit(self.work_steps, self.work_mb, body_mb, 10)

    @property
    def express_limit(self) -> Limit:
        """A fifth of a second, by default."""
        return self._limit(self.work_steps // 25, self.work_mb // 8, EXPRESS_BODY_BYTES >> 20, 5)._replace(trial=True)

    @property
    def job_limit(self) -> Limit:
        """Never under that of a direct request."""
        steps, work_mb = max(self.job_steps, self.work_steps), max(self.job_mb, self.work_mb)
        return self._limit(steps, work_mb, self.max_body_mb, 15)._replace(is_job=True)

    def bound_mb(self, children: int) -> int:
        """On all the processes of `urnstat serve` together, with so many children for each worker."""
        # A worker, its nursery and the bodies that it holds. A child shares the nursery's pages until it writes them.
        own = 2 * _PROCESS_MB + (
            2 * self.held_bytes + self.express_limit.ceiling + children * self.direct_limit.ceiling >> 20
        )
        return self.workers * own + (self.jobs_at_once * self.job_limit.ceiling >> 20) + int(self.cache_mb)

    @property
    def children(self) -> int:
        """For each worker. A container often sees all of its host's cores, so the default stops at four."""
        wanted = self.pool_size or max(1, min(_cores(), 4) // self.workers)
        return next(
            count for count in range(wanted, 0, -1) if not self.memory_mb or self.bound_mb(count) <= self.memory_mb
        )

    @property
    def cache_bytes(self) -> int:
        """For each process."""
        return int(self.cache_mb * 2**20 / (self.workers * (2 + self.children)))

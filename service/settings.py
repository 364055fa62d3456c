"""Settings, from URNSTAT_* environment variables."""

import os

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="URNSTAT_", env_ignore_empty=True)

    workers: int = Field(1, ge=1)
    pool_size: int | None = Field(None, ge=1)
    queue_size: int = Field(64, ge=0)
    cache_mb: float = Field(64, ge=0, allow_inf_nan=False)
    work_steps: int = Field(5_000_000_000, ge=10_000_000)
    work_mb: int = Field(640, ge=16)
    max_body_mb: int = Field(64, ge=1)
    max_upload_mb: int = Field(256, ge=1)

    @property
    def children(self) -> int:
        """For each worker. A container often sees all of its host's cores, so the default stops at four."""
        return self.pool_size or max(1, min(_cores(), 4) // self.workers)

    @property
    def cache_bytes(self) -> int:
        """For each process."""
        return int(self.cache_mb * 2**20 / (self.workers * (1 + self.children)))

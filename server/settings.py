"""Each setting is an environment variable: its name in capitals, after `CLAIMBOARD_`."""

import re
from importlib.metadata import distributions
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, IPvAnyNetwork, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from ..persistence.local.cluster import default_data_dir

# Without the characters that would end a link in a chat message, or stop a path from being added.
_PUBLIC_URL = re.compile(r"https?://([\w.-]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?(/[\w.~%/-]*)?")


def _comma_separated(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


Names = Annotated[list[str], NoDecode, BeforeValidator(_comma_separated)]
Networks = Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(_comma_separated)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CLAIMBOARD_", env_ignore_empty=True, hide_input_in_errors=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    workers: int = Field(1, ge=1)
    data_dir: Path = Field(default_factory=default_data_dir)
    database_url: SecretStr | None = None
    # Connections for each worker.
    pool_size: int = Field(10, ge=1)
    # Whether a pooler in front of the database tracks prepared statements, as PgBouncer does from 1.21 if asked to.
    pooler_prepares: bool = False
    cors_origins: Names = []
    # Where people open the board, if that is not the host and port.
    public_url: str | None = None

    log_requests: bool = False
    metrics_port: int | None = Field(None, ge=1, le=65535)
    metrics_host: str = "127.0.0.1"
    tracing: bool = False

    # Alerts, assignment, webhooks and pruning. At least one server must run them.
    background_jobs: bool = True
    key_retention_days: float = Field(30, gt=0)
    event_retention_days: float = Field(90, gt=0)
    # Where webhooks may lead besides public addresses.
    webhook_allowed_networks: Networks = []

    jwt_issuer: str | None = None
    jwt_audience: str | None = None
    jwt_jwks_url: str | None = None
    jwt_secret: SecretStr | None = Field(None, min_length=32)
    jwt_algorithms: Names = []
    jwt_workspace_claim: str = "workspace_id"

    @property
    def board_url(self) -> str:
        """What links to the board begin with."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return self.public_url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    @field_validator("public_url")
    @classmethod
    def _public_url_is_plain(cls, url: str | None) -> str | None:
        if url is not None and not _PUBLIC_URL.fullmatch(url):
            raise ValueError("must look like https://board.example.com, with no user name, query or fragment")
        return url and url.rstrip("/")

    @field_validator("tracing")
    @classmethod
    def _tracing_is_installed(cls, on: bool) -> bool:
        if on and not any(distributions(name="opentelemetry-exporter-otlp-proto-http")):
            raise ValueError("install the extra: pip install 'claimboard[tracing]'")
        return on

    @model_validator(mode="after")
    def _jwt_settings_are_complete(self) -> Self:
        sources = [source for source in (self.jwt_jwks_url, self.jwt_secret) if source]
        given = self.jwt_issuer or self.jwt_audience or sources
        if given and not (self.jwt_issuer and self.jwt_audience and len(sources) == 1):
            raise ValueError("JWTs need JWT_ISSUER, JWT_AUDIENCE and exactly one of JWT_JWKS_URL and JWT_SECRET")
        return self

"""The part of a site file that stands in for flags. Each key is named after its flag."""

from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Literal, TypeAlias, TypeVar

from pydantic import Field

from driftline.adaptation.policies import make_policy
from driftline.config.cameras import MAX_FPS, MAX_SLO_MS, MIN_FPS, MIN_SLO_MS
from driftline.config.catalogue import is_path
from driftline.config.names import quoted
from driftline.config.pipelines import load_pipeline
from driftline.config.schema import ANY_CASE, ONE_OR_MORE, Schema, checked_by
from driftline.config.site_values import check_public_url, check_time_zone
from driftline.config.yaml_file import YamlFile
from driftline.domain.errors import ConfigError

T = TypeVar("T")

MAX_ENGINES = 64
"""More is a slip of the finger, which would fill the memory."""

_Port: TypeAlias = Annotated[int, Field(ge=0, le=65535)]
_OneOrMore: TypeAlias = Annotated[list[T], ONE_OR_MORE]


def _check_policy(name: str) -> str:
    make_policy(name.lower())
    return name.lower()


def proxy_network(written: str) -> str:
    try:
        return str(ip_network(written.strip(), strict=False))
    except ValueError:
        raise ConfigError(
            f"A trusted proxy is an IP address, or a network such as 172.18.0.0/16, not "
            f"{quoted(written)}."
        ) from None


class _Server(Schema):
    host: str | None = None
    port: _Port | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    trusted_proxy: _OneOrMore[Annotated[str, checked_by(proxy_network)]] | None = None
    media_dir: _OneOrMore[Path] | None = None
    log_format: Annotated[Literal["text", "json"], ANY_CASE] | None = None
    no_sample: bool | None = None
    public_url: Annotated[str, checked_by(check_public_url)] | None = None
    time_zone: Annotated[str, checked_by(check_time_zone)] | None = None


class _Engine(Schema):
    policy: Annotated[str, checked_by(_check_policy)] | None = None
    learning_share: float | None = Field(default=None, ge=0, le=0.9)
    memory_mb: int | None = Field(default=None, ge=100)
    gpu_memory_mb: int | None = Field(default=None, ge=10)
    engines: int | None = Field(default=None, ge=1, le=MAX_ENGINES)
    ray: str | None = None


class _Storage(Schema):
    data_dir: Path | None = None
    database_url: str | None = None
    keep_days: float | None = Field(default=None, ge=0)
    quota_gb: float | None = Field(default=None, gt=0)
    clips: bool | None = None


class _Models(Schema):
    model_repository: Path | None = None
    grpc_port: _Port | None = None
    shared_memory: bool | None = None
    max_request_mb: int | None = Field(default=None, ge=1, le=2047)
    rate_limit_resource: _OneOrMore[str] | None = None


class _Tracing(Schema):
    trace_file: Path | None = None
    trace_rate: int | None = Field(default=None, ge=0)
    trace_level: _OneOrMore[str] | None = None


class _Defaults(Schema):
    pipeline: str | None = None
    fps: float | None = Field(default=None, ge=MIN_FPS, le=MAX_FPS)
    slo_ms: float | None = Field(default=None, ge=MIN_SLO_MS, le=MAX_SLO_MS)


class Settings(Schema):
    server: _Server = _Server()
    engine: _Engine = _Engine()
    storage: _Storage = _Storage()
    models: _Models = _Models()
    tracing: _Tracing = _Tracing()
    defaults: _Defaults = _Defaults()


def flags(file: YamlFile, written: Settings) -> dict[str, object]:
    """All that the file sets, with each path taken from the file's own folder."""

    def resolved(value: object) -> object:
        if isinstance(value, list):
            return [resolved(each) for each in value]
        return file.resolve(str(value).strip()) if isinstance(value, Path) else value

    given = written.model_dump(include=set(Settings.model_fields), exclude_none=True)
    found = {key: resolved(value) for section in given.values() for key, value in section.items()}
    if (pipeline := written.defaults.pipeline) is not None:
        pipeline = str(file.resolve(pipeline)) if is_path(pipeline) else pipeline.lower()
        found["pipeline"] = pipeline
        try:
            load_pipeline(pipeline)
        except ConfigError as error:
            raise file.mistake(("defaults", "pipeline"), str(error)) from None
    return found

"""How the HTTP server and the inference protocol are set up."""

from dataclasses import dataclass, field
from pathlib import Path

from driftline.domain.cameras import DEFAULT_FPS, DEFAULT_SLO_MS
from driftline.domain.destinations import Destination
from driftline.domain.errors import ConfigError

DEFAULT_REQUEST_MB = 64
_LARGEST_REQUEST_MB = 2047
"""Protobuf's own limit."""


@dataclass(frozen=True, slots=True)
class V2Settings:
    grpc_port: int | None = None
    """None leaves gRPC off."""
    shared_memory: bool = False
    max_request_mb: int = DEFAULT_REQUEST_MB

    def __post_init__(self) -> None:
        if self.grpc_port is not None and not 1 <= self.grpc_port <= 65535:
            raise ConfigError(
                f"{self.grpc_port} is not a port. Give --grpc-port a number from 1 to 65535."
            )
        if not 1 <= self.max_request_mb <= _LARGEST_REQUEST_MB:
            raise ConfigError(f"Give --max-request-mb a number from 1 to {_LARGEST_REQUEST_MB}.")

    @property
    def max_request_bytes(self) -> int:
        return self.max_request_mb << 20


@dataclass(frozen=True, slots=True)
class ServerSettings:
    host: str = "127.0.0.1"
    port: int = 8080
    """0 takes any free port."""
    token: str | None = field(default=None, repr=False)
    """The admin token. None reads `DRIFTLINE_TOKEN`, and failing that one is generated once."""
    tls_cert: Path | None = None
    """`--tls-cert`, in PEM form."""
    tls_key: Path | None = None
    """`--tls-key`. May be left out where the certificate's file holds the key too."""
    media_folders: tuple[Path, ...] = ()
    """`--media-dir`: a camera added over HTTP may read files only from inside these."""
    pipeline: str = "traffic"
    """Like `fps` and `slo_ms`, the default for a camera added over HTTP."""
    fps: float = DEFAULT_FPS
    slo_ms: float = DEFAULT_SLO_MS
    destinations: tuple[Destination, ...] = field(default=(), repr=False)
    """The site file's, whose secrets the store does not have."""
    v2: V2Settings = field(default_factory=V2Settings)
    trusted_proxies: tuple[str, ...] = ()
    """`--trusted-proxy`: addresses or networks that may say whom they forward for."""
    suggested_pipeline: str = "general"
    """What the dashboard offers for a new camera: `pipeline`, if the user has named that."""

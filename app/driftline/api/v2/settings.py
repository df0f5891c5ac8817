"""How the inference protocol is set up."""

from dataclasses import dataclass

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

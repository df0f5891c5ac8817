"""Nearly every camera signs its own certificate, so one is checked only when the user asks."""

import os
import ssl

import av

from driftline.domain.errors import SourceError
from driftline.media.sources import Source

CAMERA_CA = "DRIFTLINE_CAMERA_CA"
"""The variable that names the certificates against which rtsps:// cameras are checked."""
_CHECKS_CERTIFICATES = (62, 12)
"""FFmpeg 8.1's libavformat. An older one might ignore the options without a word."""
_LEGACY_SERVER_CONNECT = 0x4
"""OpenSSL's option for servers without secure renegotiation. Python names it only from 3.12."""


def trusted_file(source: Source) -> str | None:
    is_rtsps = source.address and source.address.scheme == "rtsps"
    return os.environ.get(CAMERA_CA) if is_rtsps else None


def tls_options(source: Source) -> dict[str, str]:
    """For a connection that FFmpeg makes."""
    if not (trusted := trusted_file(source)):
        return {"tls_verify": "0"}
    if not os.access(trusted, os.R_OK):
        raise SourceError(f"Cannot read {trusted}. Set {CAMERA_CA} to a file of PEM certificates.")
    if av.library_versions["libavformat"] < _CHECKS_CERTIFICATES:
        raise SourceError(f"{CAMERA_CA} needs FFmpeg 8.1. Upgrade the Python package `av`.")
    return {"tls_verify": "1", "ca_file": trusted}


def tls_context(source: Source) -> ssl.SSLContext:
    """For a connection that Python makes. Like FFmpeg, it accepts old firmware's ciphers."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
    context.options |= _LEGACY_SERVER_CONNECT
    context.set_ciphers("DEFAULT:@SECLEVEL=0")
    if trusted := trusted_file(source):
        context.load_verify_locations(trusted)
    else:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context

"""Checking a server's certificate, in the same way on every Python."""

import ssl
from pathlib import Path


def client_context(
    *, ca_file: Path | str | None = None, ca_text: str | None = None
) -> ssl.SSLContext:
    """Trusts the given authority, or else the system's. Reads files, so keep it off the loop."""
    context = ssl.create_default_context(cafile=ca_file, cadata=ca_text)
    # Python 3.13 turns both on. The first refuses what `openssl req -x509` makes, for its lack
    # of a key usage. The second lets an intermediate authority be trusted without its root.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context

"""HLS. FFmpeg follows one variant's playlist, and has us fetch all that it names."""

import io
import re
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urljoin

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from driftline.domain.errors import SourceError
from driftline.media.failures import LoginRefusedError
from driftline.media.http.body import HttpBody
from driftline.media.http.session import Session

TIMEOUT_S = 30.0
"""For the next packet, which comes only once its whole segment has been recorded."""
OPTIONS = {"http_persistent": "0", "http_multiple": "0"}
"""Both would need FFmpeg's own HTTP client."""
_MOST_PLAYLIST_BYTES = 16 << 20
_MOST_SEGMENT_BYTES = 256 << 20
"""Ten seconds of 8K, with room to spare."""
_MOST_PIXELS = 1920 * 1080
"""A larger variant costs more to decode, and is scaled down before any model sees it."""
_VARIANT = re.compile(r"^#EXT-X-STREAM-INF:(.*)\n(?:\s*#.*\n)*\s*([^#\s].*)", re.MULTILINE)
_ATTRIBUTE = re.compile(r'([A-Z-]+)=("[^"]*"|[^,\s]*)')
_SOUND_CODECS = re.compile(r'"((mp4a|ac-3|ec-3|opus|flac)[^,"]*,?\s*)+"', re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class _Variant:
    path: str
    has_video: bool
    pixels: int
    bits_per_s: int

    @property
    def merit(self) -> tuple[bool, bool, int, int]:
        """The largest up to Full HD, or else the smallest."""
        fits = self.pixels <= _MOST_PIXELS
        return self.has_video, fits, self.pixels if fits else -self.pixels, self.bits_per_s


def media_playlist(session: Session, body: HttpBody) -> tuple[str, bytes]:
    """The address and text of the playlist to play: this one, or its best variant's."""
    text = body.whole(_MOST_PLAYLIST_BYTES)
    variants = [_variant(*found) for found in _VARIANT.findall(text.decode(errors="replace"))]
    if not variants:
        return body.url, text
    best = max(variants, key=lambda variant: variant.merit)
    with closing(HttpBody(session, urljoin(body.url, best.path))) as chosen:
        return chosen.url, chosen.whole(_MOST_PLAYLIST_BYTES)


def fetch_part(session: Session, url: str, options: dict[str, str]) -> io.BytesIO:
    """A playlist, key or segment. It is empty if it cannot be had, and FFmpeg then moves on."""
    if session.failure:
        return io.BytesIO()
    try:
        data = _fetch(session, url.removeprefix("crypto+"), options)
        return io.BytesIO(_decrypt(data, options) if url.startswith("crypto+") else data)
    except LoginRefusedError as failure:
        session.failure = failure
    except SourceError as failure:
        session.missed = failure
    return io.BytesIO()


def _fetch(session: Session, url: str, options: dict[str, str]) -> bytes:
    start = int(options.get("offset", 0))
    end = int(options.get("end_offset", 0)) or None
    with closing(HttpBody(session, url, f"{start}-{end - 1 if end else ''}")) as body:
        data = body.whole(_MOST_SEGMENT_BYTES)
        return data if body.is_partial else data[start:end]


def _decrypt(data: bytes, options: dict[str, str]) -> bytes:
    """AES-128, as in RFC 8216, section 4.3.2.4."""
    key = algorithms.AES(bytes.fromhex(options["key"]))
    cipher = Cipher(key, modes.CBC(bytes.fromhex(options["iv"]))).decryptor()
    padding = PKCS7(key.block_size).unpadder()
    try:
        return padding.update(cipher.update(data) + cipher.finalize()) + padding.finalize()
    except ValueError:
        raise SourceError("The stream's key does not fit its video. Check the server.") from None


def _variant(attributes: str, path: str) -> _Variant:
    values = dict(_ATTRIBUTE.findall(attributes))
    size = re.fullmatch(r"(\d{1,6})x(\d{1,6})", values.get("RESOLUTION", ""))
    rate = re.fullmatch(r"\d{1,12}", values.get("BANDWIDTH", ""))
    return _Variant(
        path=path.strip(),
        has_video=not _SOUND_CODECS.fullmatch(values.get("CODECS", "")),
        pixels=int(size[1]) * int(size[2]) if size else 0,
        bits_per_s=int(rate[0]) if rate else 0,
    )

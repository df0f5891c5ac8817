"""Which pictures others are decoded from, by the headers of their units (H.264, H.265: 7.4)."""

from driftline.media.packets import (
    COPIED_CODECS,
    PARAMETER_SETS,
    StreamFormat,
    first_units,
    unit_type,
)

_SLICES = {"h264": range(1, 6), "hevc": range(32)}
_IDR = {"h264": (5,), "hevc": (19, 20)}
_H264_REFERENCE_BITS = 0x60
_HEVC_UNREFERENCED = range(0, 15, 2)
"""No picture of their own temporal layer refers to these. One of a higher layer may."""
_HEVC_SPS = 33


class References:
    """For one stream. In doubt, a picture is needed."""

    def __init__(self, known: StreamFormat) -> None:
        self.is_intra_only = known.codec == "mjpeg"
        self._known = known
        self._layers: int | None = None
        """Of H.265: how many temporal layers it has."""
        if known.is_annex_b:
            self._first_slice(known.extradata)

    def starts_afresh(self, keyframe: bytes | memoryview) -> bool:
        """Whether nothing from here on refers to an earlier picture. Give it every keyframe."""
        header, _ = self._first_slice(keyframe)
        codec = self._known.codec
        return bool(header) and unit_type(codec, header[0]) in _IDR[codec]

    def is_only_a_picture(self, data: bytes | memoryview) -> bool:
        """False if it may also bring parameter sets, which outlast a keyframe."""
        header, has_sets = self._first_slice(data)
        return bool(header) and not has_sets

    def is_disposable(self, data: bytes | memoryview) -> bool:
        """Whether every other picture decodes the same without it."""
        if self.is_intra_only:
            return True
        header, has_sets = self._first_slice(data)
        if has_sets or not header:
            return False
        if self._known.codec == "h264":
            return not header[0] & _H264_REFERENCE_BITS
        is_top_layer = header[1] & 0x07 == self._layers
        return is_top_layer and unit_type("hevc", header[0]) in _HEVC_UNREFERENCED

    def _first_slice(self, data: bytes | memoryview) -> tuple[bytes, bool]:
        """Its first two bytes, or none, and whether there are parameter sets around it."""
        codec = self._known.codec
        header = b""
        has_sets = False
        for unit in first_units(data, self._known) if codec in COPIED_CODECS else ():
            kind = unit_type(codec, unit[0])
            has_sets |= kind in PARAMETER_SETS[codec]
            if codec == "hevc" and kind == _HEVC_SPS and len(unit) > 2:
                self._layers = (unit[2] >> 1 & 0x07) + 1
            if kind in _SLICES[codec] and len(unit) > 1:
                header = header or unit[:2]
        return header, has_sets

"""A file of cameras to import: a spreadsheet's CSV, or Frigate's config."""

import re
from collections.abc import Mapping
from pathlib import Path

from driftline.config.camera_csv import read_csv_cameras
from driftline.config.camera_entry import CameraFile
from driftline.config.frigate.cameras import read_frigate
from driftline.config.text_file import MIB, decode_text, read_text
from driftline.config.yaml_file import YamlFile

MAX_BYTES = MIB

_CONFIG_SUFFIXES = (".yml", ".yaml", ".json")
_CAMERAS_KEY = re.compile(r'^cameras:[^\S\n]*(?:[#&{].*)?$|"cameras"\s*:\s*\{', re.MULTILINE)


def read_cameras(
    path: Path, data: bytes | None = None, variables: Mapping[str, str] | None = None
) -> CameraFile:
    """`data` is the content of an upload, which `path` then only names. Raises `ConfigError`.

    Frigate's `{FRIGATE_NAME}`s are filled from `variables`, and never from the environment: an
    upload could otherwise send the server's secrets to a host of its choice.
    """
    text = read_text(path, MAX_BYTES) if data is None else decode_text(path, data, MAX_BYTES)
    if path.suffix.lower() in _CONFIG_SUFFIXES or _CAMERAS_KEY.search(text):
        return read_frigate(YamlFile(path, text=text), variables or {})
    return read_csv_cameras(path, text)

"""Triton's `config.pbtxt`, and the same as JSON, read into the tree that a YAML file gives."""

import json
import re
from pathlib import Path
from typing import Any

from driftline.config.text_file import mistake, read_text
from driftline.config.yaml_file import MAX_BYTES, Place, YamlFile
from driftline.config.yaml_tree import MAX_DEPTH, YamlNode
from driftline.domain.errors import ConfigError

NEEDS_TRITON = "Install the extra with `pip install 'driftline[triton]'`"


class _ParsedFile(YamlFile):
    """Its parser keeps no positions, so a mistake has a line only if its key is written once."""

    def __init__(self, path: Path, text: str, value: Any) -> None:
        self.path = path
        self._text = text
        self._root = self._node(value, 0)

    def mistake(self, place: Place, cause: str) -> ConfigError:
        keys = [step for step in place if isinstance(step, str)]
        pattern = rf"^[^#\n]*?\b{re.escape(keys[-1] if keys else '')}\b\s*[:{{\[]"
        found = list(re.finditer(pattern, self._text, re.MULTILINE)) if keys else []
        line = self._text.count("\n", 0, found[0].start()) + 1 if len(found) == 1 else None
        steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:64]}" for step in place)
        return mistake(self.path, line, f"{steps.lstrip('.')}: {cause}" if steps else cause)

    def _node(self, value: Any, depth: int) -> YamlNode:
        if depth > MAX_DEPTH:
            raise mistake(self.path, None, "it is nested too deeply. Send a model's config.")
        if isinstance(value, dict):
            return YamlNode({key: self._node(each, depth + 1) for key, each in value.items()}, 0)
        if isinstance(value, list):
            return YamlNode([self._node(each, depth + 1) for each in value], 0)
        return YamlNode(None if value is None else str(value), 0)


def read_pbtxt(path: Path) -> YamlFile:
    try:
        from google.protobuf import json_format, text_format
        from tritonclient.grpc.model_config_pb2 import ModelConfig
    except (ImportError, RuntimeError):
        cause = f"reading it needs tritonclient. {NEEDS_TRITON}, or write a config.yaml."
        raise mistake(path, None, cause) from None
    # Triton takes an empty file for one that leaves everything to the model.
    is_empty = path.is_file() and path.stat().st_size <= 2 and not path.read_bytes().strip()
    text = "" if is_empty else read_text(path, MAX_BYTES).replace("\xa0", " ")
    try:
        config = text_format.Parse(text, ModelConfig())
    except text_format.ParseError as error:
        cause = re.sub(r"^\d+(:\d+)? : ('.*': )?", "", str(error))[:300].rstrip(".")
        raise mistake(path, error.GetLine(), f"{cause}. Correct the file.") from None
    value = json_format.MessageToDict(config, preserving_proto_field_name=True)
    return _ParsedFile(path, text, value)


def read_override(folder: Path, text: str) -> YamlFile:
    """The config that a client sent with its request to load the model in `folder`."""
    path = folder / "(the config in the request)"
    try:
        return _ParsedFile(path, "", json.loads(text))
    except (ValueError, RecursionError):
        raise mistake(path, None, "it is not JSON. Send a model's config as JSON text.") from None

"""Prints the requirements less the model libraries: at their `lowest`, or free to be `newest`."""

import re
import sys
import tomllib
from pathlib import Path

MODEL_LIBRARIES = re.compile(r"torch|timm|transformers|onnx|openvino")
TEST_TOOLS = ("aiosmtpd", "hypothesis", "pytest", "pytest-asyncio", "pytest-xdist")

lower_bound = {"lowest": "==", "newest": ">="}[sys.argv[1]]
project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
for requirement in (*project["dependencies"], *TEST_TOOLS):
    if not MODEL_LIBRARIES.match(requirement):
        print(requirement.replace(">=", lower_bound))

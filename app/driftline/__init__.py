"""Driftline: video analytics that keeps its deadlines and retrains its models in the slack.

The names in `__all__` are the whole public Python API. Every module is internal.
"""

import os
import sys

from driftline.analysis import Attribute, DetectedObject, DriftlineError, Result, analyse

__version__ = "0.1.0"
__all__ = ["Attribute", "DetectedObject", "DriftlineError", "Result", "__version__", "analyse"]

# Libraries read these once, on import, so they are set before any of ours can import one.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# OpenVINO reports its own import, and has no switch for that. Where its telemetry package cannot
# be imported it uses a stub, and None in this table makes an import fail.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
# Driftline gives each core one worker. A pool inside a library would fight those for the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MKL_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
# OpenVINO frees a thread from its core for the length of each call, through its copy of hwloc. Told
# that it describes some other machine, hwloc moves no thread.
os.environ.setdefault("HWLOC_THISSYSTEM", "0")

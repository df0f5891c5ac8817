"""The command. It parses its own flags, since the main one's imports are too many."""

import argparse
import asyncio
import faulthandler
import logging
import sys

from driftline.inference.cuda.driver import Driver, DriverError
from driftline.inference.cuda.stand_in import StandInDriver

_STUCK_S = 540
"""By then it should have ended. A call that hangs in the driver shows only in the stacks."""


def main() -> int:
    parser = argparse.ArgumentParser(
        "python3 -m driftline.benchmarks.cuda_check",
        description="Verify and time the CUDA path on the first GPU, with random weights and "
        "generated frames. Without a GPU, the CPU stands in. Exits with 1 if a check fails.",
    )
    parser.add_argument("--require-gpu", action="store_true", help="make a missing GPU an error")
    options = parser.parse_args()
    driver = Driver()
    try:
        if not driver.gpus():
            raise DriverError("CUDA lists no device")
    except DriverError as error:
        if options.require_gpu:
            parser.exit(
                2,
                f"There is no GPU to verify: {error}. Check `nvidia-smi` and "
                "CUDA_VISIBLE_DEVICES, or leave out --require-gpu to let the CPU stand in.\n",
            )
        driver = StandInDriver()

    from driftline.benchmarks.cuda_check.run import verify

    # Why a graph or a green context was refused is said only at this level.
    logging.basicConfig(format="        %(message)s", stream=sys.stdout)
    logging.getLogger("driftline").setLevel(logging.INFO)
    faulthandler.dump_traceback_later(_STUCK_S)
    return 0 if asyncio.run(verify(driver)) else 1


if __name__ == "__main__":
    sys.exit(main())

import asyncio
import itertools
from threading import Event

import pytest

from driftline.api.v2.converting import Converter, Effort, effort_of, from_values
from driftline.domain.serving import OverloadError, RequestError


async def test_a_flood_of_json_neither_delays_nor_refuses_binary_tensors():
    converter, gate = Converter(lambda: False), Event()
    flood = asyncio.gather(*(converter.run(gate.wait, effort_of(values=10**6)) for _ in range(32)))
    await asyncio.sleep(0)
    try:
        with pytest.raises(OverloadError, match="Send binary"):
            await converter.run(list, Effort.CONVERTING)
        assert await converter.run(list, effort_of(size_bytes=10**7)) == []
    finally:
        gate.set()
    assert (await flood, converter.refusals) == ([True] * 32, 1)


def test_values_beyond_the_shape_are_not_converted():
    with pytest.raises(RequestError, match="at least 4 values"):
        from_values("x", "FP32", [3], itertools.repeat([1.0, 2.0]))

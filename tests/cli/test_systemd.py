import asyncio
import socket

import pytest

from driftline.cli.systemd import report_to_systemd


@pytest.mark.parametrize("abstract", [False, True])
async def test_systemd_hears_of_the_start_of_good_health_only_and_of_the_stop(
    tmp_path, monkeypatch, abstract
):
    monkeypatch.chdir(tmp_path)
    name = f"@{tmp_path.parent.name}{id(tmp_path)}" if abstract else "notify"
    monkeypatch.setenv("NOTIFY_SOCKET", name)
    monkeypatch.setenv("WATCHDOG_USEC", "20000")
    monkeypatch.delenv("WATCHDOG_PID", raising=False)
    health, asked_enough = [True, False, False, True], asyncio.Event()

    def is_healthy():
        if not health:
            asked_enough.set()
        return bool(health) and health.pop()

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(name.replace("@", "\0"))
        systemd.settimeout(5)
        reporting = asyncio.create_task(report_to_systemd(is_healthy))
        await asyncio.wait_for(asked_enough.wait(), 60)
        reporting.cancel()
        await asyncio.wait([reporting])
        heard = [systemd.recv(64) for _ in range(4)]
    assert heard == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1", b"STOPPING=1"]

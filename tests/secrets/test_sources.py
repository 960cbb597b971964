import asyncio
import os
from pathlib import Path

import pytest

from sluicegate.errors import OperatorError
from sluicegate.reasons import Reason, Refused
from tests.secrets.broker import REAL, broker, secret

pytestmark = pytest.mark.anyio


async def value_of(credentials):
    return (await credentials.login("mail"))[1]


async def cause_of(credentials):
    with pytest.raises(Refused) as refused:
        await credentials.login("mail")
    finding = refused.value.finding
    assert finding.reason == Reason.SECRET_UNAVAILABLE
    assert "The secret mail" in finding.message
    assert REAL not in repr(finding)
    return finding.detail


@pytest.mark.parametrize("saved", ["{}", "{}\n", "{}\r\n", "\ufeff{}\r\n", "  {} \n\n"])
async def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "key").write_bytes(saved.format(REAL).encode())
    async with broker(value={"file": str(tmp_path / "key")}) as credentials:
        assert await value_of(credentials) == REAL


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"\n", "is empty"),
        (REAL.encode() + b"\r\nBcc: x", "more than one line"),
        (REAL.encode() + b"\0", "control character"),
        (REAL.encode("utf-16"), "isn't UTF-8"),
        (b"a" * 20_000, "more than 16 KB"),
        (None, "No such file"),
    ],
    ids=["empty", "lines", "nul", "utf-16", "large", "missing"],
)
async def test_a_bad_file_stops_a_load_and_refuses_a_use(tmp_path, saved, cause):
    path = tmp_path / "key"
    path.write_text("good-at-first")
    async with broker(value={"file": str(path)}) as credentials:
        path.unlink() if saved is None else path.write_bytes(saved)
        assert cause in await cause_of(credentials)
        with pytest.raises(OperatorError, match=f"the secret mail .*{cause}"):
            await credentials.load({"mail": secret(value={"file": str(path)})})


async def test_a_rotation_is_picked_up_at_once_and_the_old_value_stays_masked(tmp_path):
    path = tmp_path / "key"
    path.write_text("the-key-number-0")
    async with broker(value={"file": str(path)}) as credentials:
        for number in (1, 2):
            path.write_text(f"the-key-number-{number}")
            os.utime(path, (0, 0))
            assert await value_of(credentials) == f"the-key-number-{number}"
        assert set(credentials.scrubber.text("the-key-number-0the-key-number-1the-key-number-2")) == {"*"}


async def test_a_failed_load_names_every_missing_secret_and_changes_nothing(monkeypatch):
    monkeypatch.setenv("MAIL_KEY", REAL)
    async with broker(value={"env": "MAIL_KEY"}) as credentials:
        with pytest.raises(OperatorError, match=r"(?s)secret mail .*UNSET_ONE isn't set.*secret chat .*UNSET_TWO"):
            await credentials.load(
                {"mail": secret(value={"env": "UNSET_ONE"}), "chat": secret(value={"env": "UNSET_TWO"})}
            )
        assert await value_of(credentials) == REAL


async def test_a_secret_that_a_reload_removed_is_refused_and_still_masked(monkeypatch):
    monkeypatch.setenv("MAIL_KEY", REAL)
    async with broker(value={"env": "MAIL_KEY"}) as credentials:
        await credentials.load({})
        assert "no longer" in await cause_of(credentials)
        assert credentials.scrubber.text(REAL) == "*" * len(REAL)


def counting(tmp_path):
    return ["sh", "-c", 'echo >> "$0"; echo "command-value-$(wc -l < "$0")"', str(tmp_path / "runs")]


async def test_a_command_runs_once_for_many_callers_and_across_a_reload(tmp_path):
    async with broker(value={"command": counting(tmp_path)}) as credentials:
        assert set(await asyncio.gather(*(value_of(credentials) for _ in range(20)))) == {"command-value-1"}
        await credentials.load({"mail": secret(value={"command": counting(tmp_path)})})
        assert await value_of(credentials) == "command-value-1"
        assert credentials.scrubber.text("command-value-1") == "*" * 15


async def test_a_command_runs_again_when_its_ttl_is_over(tmp_path):
    async with broker(value={"command": counting(tmp_path), "ttl": 0}) as credentials:
        assert [await value_of(credentials) for _ in range(2)] == ["command-value-1", "command-value-2"]


async def test_a_caller_who_gives_up_doesnt_fail_the_others(tmp_path):
    async with broker(value={"command": counting(tmp_path)}) as credentials:
        first, second = (asyncio.create_task(value_of(credentials)) for _ in range(2))
        await asyncio.sleep(0)
        first.cancel()
        assert await second == "command-value-1"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["sh", "-c", f"echo {REAL}; echo {REAL} >&2; exit 3"], "status 3"),
        (["true"], "is empty"),
        (["head", "-c", "5000000", "/dev/zero"], "more than 16 KB"),
        (["/no/such/program"], "can't be started"),
    ],
)
async def test_a_failing_command_is_a_refusal(command, cause):
    async with broker(value={"command": command}) as credentials:
        assert cause in await cause_of(credentials)


async def test_a_command_that_hangs_is_ended(tmp_path):
    command = ["sh", "-c", 'echo $$ > "$0"; exec sleep 60', str(tmp_path / "pid")]
    async with broker(value={"command": command, "timeout": 1}) as credentials:
        assert "within 1 s" in await cause_of(credentials)
    assert not Path("/proc", (tmp_path / "pid").read_text().strip()).exists()

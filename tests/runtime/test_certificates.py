"""Renewal and rotation, in a real instance whose clock the test moves."""

import shutil
import smtplib
import socket
import ssl

import pytest
import requests
from cryptography import x509

from sluicegate.certificates import Authority
from sluicegate.settings import StateFolder
from tests.support.faults import new_gate
from tests.support.instance import sluicegate, wait_for

WITH_CLOCK = """
import os, pathlib, time
real, days = time.time, pathlib.Path(os.environ["DAYS_AHEAD"])
time.time = lambda: real() + 86400 * int(days.read_text())
"""


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    (folder / "days").write_text("0")
    options = {"flags": ["--smtp", "127.0.0.1:0"], "patch": WITH_CLOCK}
    with new_gate(folder, env={"DAYS_AHEAD": str(folder / "days")}, **options) as gate:
        yield gate


@pytest.fixture
def gate(running):
    yield running
    set_clock(running, 0)


def set_clock(gate, days):
    (gate.rules.parent / "next-days").write_text(str(days))
    (gate.rules.parent / "next-days").replace(gate.rules.parent / "days")


def served(gate, trusted):
    """The certificates of the proxy, and of the relay with and without a name, if `trusted` verifies them."""
    context, found = ssl.create_default_context(cadata=trusted), []
    with socket.create_connection(gate.address(), 60) as tunnel:
        tunnel.sendall(b"CONNECT tracker.corp.example:443 HTTP/1.1\r\nHost: tracker.corp.example:443\r\n\r\n")
        assert b" 200 " in tunnel.recv(1000)
        with context.wrap_socket(tunnel, server_hostname="tracker.corp.example") as tls:
            found.append(tls.getpeercert(True))
    for name in ("localhost", "127.0.0.1"):
        relay = smtplib.SMTP(*gate.address("smtp"), "client", timeout=60)
        assert relay.ehlo()[0] == 250 and relay.docmd("STARTTLS")[0] == 220
        with context.wrap_socket(relay.sock, server_hostname=name) as tls:
            found.append(tls.getpeercert(True))
        relay.close()
    return [x509.load_der_x509_certificate(each) for each in found]


def admin_get(gate, path):
    with requests.Session() as client:
        client.trust_env = False
        return client.get(f"http://{gate.listeners['admin']}{path}")


def test_served_certificates_are_renewed_long_before_they_expire(gate):
    first = served(gate, gate.ca.read_text())
    set_clock(gate, 2)
    assert not set(first) & set(served(gate, gate.ca.read_text()))


def test_a_ca_near_its_end_is_warned_of_and_an_expired_one_isnt_ready(gate):
    assert gate.admin("GET", "/v1/status")["ca"]["warning"] is None
    [line] = [line for line in admin_get(gate, "/metrics").text.splitlines() if line.startswith("sluicegate_ca_")]
    assert (
        float(line.split()[1]) == x509.load_pem_x509_certificate(gate.ca.read_bytes()).not_valid_after_utc.timestamp()
    )
    set_clock(gate, 3600)
    wait_for(lambda: "The CA expires on" in gate.output)
    assert admin_get(gate, "/readyz").status_code == 200
    set_clock(gate, 3650)
    assert admin_get(gate, "/readyz").status_code == 503
    status = gate.cli("status")
    assert status.returncode == 1 and "sluicegate ca rotate" in status.stdout


def test_a_running_instance_follows_a_rotation_and_no_client_fails(gate):
    old = gate.ca.read_text()
    assert gate.cli("ca", "rotate").returncode == 0
    both = gate.ca.read_text()
    new = both.removeprefix(old)
    issuer = x509.load_pem_x509_certificate(new.encode()).subject
    assert "PRIVATE" not in both and served(gate, old)
    assert gate.cli("ca", "switch").returncode == 0
    wait_for(lambda: {each.issuer for each in served(gate, both)} == {issuer})
    assert gate.ca.read_text() == new + old
    assert gate.cli("ca", "retire").returncode == 0
    wait_for(lambda: gate.ca.read_text() == new)
    assert served(gate, new)


def test_a_replica_publishes_the_ca_that_is_copied_to_it(tmp_path):
    first, second = StateFolder(tmp_path / "a"), StateFolder(tmp_path / "b")
    authority = Authority(first)
    shutil.copytree(first.private_ca.parent, second.private_ca.parent)
    replica = Authority(second)
    authority.rotate()
    shutil.copy(first.private_ca.with_name("next.pem"), second.private_ca.parent)
    replica.refresh()
    assert second.public_ca.read_text() == first.public_ca.read_text()
    assert second.public_ca.read_text().count("BEGIN CERTIFICATE") == 2


def test_a_mistyped_state_folder_gets_no_new_ca(tmp_path):
    result = sluicegate("ca", "rotate", "--state", tmp_path / "typo")
    assert result.returncode == 1 and "check --state" in result.stderr
    assert not (tmp_path / "typo").exists()

"""git over HTTPS, whose push can hang over HTTP/2."""

import os
import random
import subprocess

import pytest

from tests.support.proxy import HOST


@pytest.mark.system
def test_git_is_answered_whole_and_then_kept_to_http_1_at_that_host(gate, upstream, tmp_path):
    def version(url, agent):
        command = ["curl", "-sS", "--http2", "--proxy", gate.proxy_url(token), "--cacert", gate.ca, "-A", agent, url]
        command += ["-o", tmp_path / "got", "-w", "%{http_version}"]
        done = subprocess.run(command, capture_output=True, check=True, env={"PATH": os.environ["PATH"]})
        assert (tmp_path / "got").read_bytes() == references
        return done.stdout.decode()

    references, token = random.Random(1).randbytes(12 << 20), gate.session()["token"]
    upstream.reply, url = lambda _: (200, {}, references), f"https://{HOST}:8443/open"
    assert [version(url, agent) for agent in ("curl/8", "git/2.39.5", "git/2.39.5")] == ["2", "2", "1.1"]
    assert version("https://news.example/", "curl/8") == "2"
    token = gate.session()["token"]
    assert version(url, "curl/8") == "2"


def git_backend(root):
    def reply(received):
        path, _, query = received.target.removeprefix("/write").partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "ann",
            "REQUEST_METHOD": received.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": received.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": received.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": received.headers.get("Git-Protocol", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=received.body, capture_output=True, env=env).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        return 200, dict(line.split(": ", 1) for line in head.decode().split("\r\n")), body

    return reply


@pytest.mark.system
def test_git_pushes_and_clones_with_proxy_credentials(gate, upstream, tmp_path):
    def git(*arguments, token):
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "GIT_CONFIG_NOSYSTEM": "1"}
        env |= {"HTTPS_PROXY": gate.proxy_url(token), "GIT_SSL_CAINFO": str(gate.ca)}
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@corp.example", *arguments]
        return subprocess.run(command, capture_output=True, text=True, env=env, cwd=tmp_path, timeout=120)

    upstream.reply, url, token = git_backend(tmp_path), f"https://{HOST}/write/repo.git", gate.session()["token"]
    (tmp_path / "work").mkdir()
    (tmp_path / "work/data").write_bytes(data := random.Random(2).randbytes(3 << 20))
    for step in (
        "init --bare -b main repo.git",
        "init -b main work",
        "-C work add data",
        "-C work commit -m Data",
        f"-C work push {url} main",
        f"clone {url} copy",
    ):
        done = git(*step.split(), token=token)
        assert done.returncode == 0, done.stderr
    assert (tmp_path / "copy/data").read_bytes() == data
    assert any(received.headers["Transfer-Encoding"] == "chunked" for received in upstream.received)
    upstream.received.clear()
    refused = git("-C", "work", "push", url, "main:other", token=gate.session(tainted=True)["token"])
    assert refused.returncode != 0 and "403" in refused.stderr
    assert upstream.received == []

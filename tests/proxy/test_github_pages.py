"""A client that follows GitHub's Link header gets page 2 under the same labels as page 1."""

import pytest

from tests.support.instance import Instance
from tests.support.proxy import writes

API, OWN = "https://api.github.com", "https://git.corp.example/api/v3"
RULES = """
    version: 1
    servers:
      coder: {addresses: [127.0.0.1], may_reach: [cloud, own]}
    destinations:
      cloud: {preset: github, public_repos: [corp/website]}
      own: {preset: github, hosts: [git.corp.example], public_repos: [corp/website]}
    """


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    with Instance(tmp_path_factory.mktemp("gate"), RULES, upstream=shared_upstream) as running:
        yield running


@pytest.mark.parametrize(
    ("api", "link", "followed", "private"),
    [
        (API, "/repositories/1300192/issues?page=2", "/repos/corp/website/issues?page=2", False),
        (OWN, "/repositories/7/issues?page=2&after=Y3", "/repos/corp/website/issues?page=2&after=Y3", False),
        (API, "/repositories/1300192/pulls?page=2", "/repositories/1300192/pulls?page=2", True),
    ],
)
def test_the_next_page(gate, upstream, api, link, followed, private):
    links = f'<{api}{link}>; rel="next", <{api}{link}>; rel="last"'
    upstream.reply = writes(f"HTTP/1.1 200 OK\r\nLink: {links}\r\nContent-Length: 2\r\n\r\n[]".encode())
    session = gate.session()
    with gate.client(session) as client:
        first = client.get(f"{api}/repos/corp/website/issues")
        assert first.links["next"]["url"] == first.links["last"]["url"] == api + followed
        assert client.get(first.links["next"]["url"]).json() == []
    assert gate.show(session)["private"] is private

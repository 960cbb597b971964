import os

import pytest

from tests.remote.site import Site


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as running:
        yield running


@pytest.fixture
def laptop(site, tmp_path, monkeypatch):
    """An empty home and working folder, whose variables name the instance but hold no token."""
    for name in [*(each for each in os.environ if each.startswith("SLUICEGATE_")), "XDG_STATE_HOME"]:
        monkeypatch.delenv(name, raising=False)
    for folder in ("home", "project"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SLUICEGATE_URL", site.url())
    monkeypatch.setenv("SLUICEGATE_CA_FILE", str(site.ca))
    yield tmp_path
    assert list((tmp_path / "project").iterdir()) == []

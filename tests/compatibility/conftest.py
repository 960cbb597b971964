"""What users have from each release still works. The release itself is taken from git, and run."""

import subprocess

import pytest

from tests.compatibility.versions import ROOT, Version

RELEASES = [
    "2256619",
]


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", request.param], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, f"these tests need the whole history (git fetch --unshallow): {archive.stderr}"
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    version = Version(folder)
    assert version.run("-c", "import sluicegate; print(sluicegate.__file__)").startswith(str(folder))
    return version

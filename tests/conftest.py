import os
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from anypolicy.cli import main

os.environ.update(ORT_DISABLE_TELEMETRY="1", SDL_VIDEODRIVER="dummy", SDL_AUDIODRIVER="dummy")

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    """Tests never touch the user's cache."""
    os.environ["ANYPOLICY_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def empty_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("ANYPOLICY_CACHE", str(folder))
    return folder


@pytest.fixture
def cli(capsys):
    """Run the command line in this process. An exception that escapes it fails the test."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code or 0, out=out, err=err)

    return run

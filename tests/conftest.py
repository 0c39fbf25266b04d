import os
from pathlib import Path

import pytest

LONGEST_FILES = "test_spaun.py", "test_reproduce.py"


def pytest_collection_modifyitems(items):
    """The longest go first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets that lies beside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"needs the data sets in {folder}")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Tests leave the user's caches alone, unless a folder has been named for them."""
    import nengo

    nengo.rc["decoder_cache"]["path"] = str(tmp_path_factory.mktemp("nengo"))
    nengo.rc["progress"]["progress_bar"] = "False"
    with pytest.MonkeyPatch.context() as patch:
        if "ISOCORTEX_CACHE" not in os.environ:
            patch.setenv("ISOCORTEX_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def every_thread(monkeypatch):
    """Share even the smallest model among all the threads allowed, and never fall back to one."""
    monkeypatch.setattr("isocortex.engine.cpu.schedule.HANDOVER_NANOSECONDS", 0)
    monkeypatch.setattr("isocortex.engine.cpu.schedule.LEAST_NANOSECONDS_PER_THREAD", 1e-3)
    monkeypatch.setattr("isocortex.engine.cpu.machine.FIRST_TRIAL", 10**9)

"""A pytest plugin that runs PyNN's own system scenarios, from its source distribution, on this backend."""

import pytest

import isocortex.pynn


def pytest_collection_modifyitems(config, items):
    """Each scenario is collected once for each backend that PyNN knows. The first is kept, and given ours."""
    seen, kept = set(), []
    for item in items:
        scenario = item.path, item.originalname
        if scenario not in seen and "sim" in getattr(getattr(item, "callspec", None), "params", ()):
            seen.add(scenario)
            item.callspec.params["sim"] = isocortex.pynn
            item._nodeid = f"{item.path.name}::{item.originalname}"
            kept.append(item)
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = kept


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

import numpy as np
import pytest

from isocortex import events as ev
from isocortex.models.event_convnet.datasets import load_cards, load_digits


@pytest.fixture
def noise():
    def make(count=2000, size=(20, 14), span=50_000, channels=1, seed=0, start=0):
        rng = np.random.default_rng(seed)
        times = start + np.sort(rng.integers(span, size=count))
        return ev.make_events(times, *(rng.integers(limit, size=count) for limit in (*size, 2, channels)))

    return make


@pytest.fixture
def pieces():
    """Cuts an array at random places, leaving some pieces empty."""
    return lambda events, seed=0: np.split(events, np.sort(np.random.default_rng(seed).integers(len(events), size=40)))


@pytest.fixture
def samples(shared_data, monkeypatch):
    monkeypatch.setenv("ISOCORTEX_DATA", str(shared_data))
    return shared_data / "events"


@pytest.fixture(scope="session")
def data_sets(shared_data):
    """Poker-DVS, and N-MNIST's training and test parts."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ISOCORTEX_DATA", str(shared_data))
        return load_cards(), *load_digits()

"""The GPU's kernels against the CPU engine: in Numba's CUDA simulator, and on a card where there is one."""

import pytest
from device_models import MODELS
from jobs import HERE, launch

from isocortex.engine.cuda.cards import card
from isocortex.errors import DeviceError

pytest.importorskip("numba_cuda", reason="numba-cuda has no build for this system")


def has_card():
    try:
        card()
    except DeviceError:
        return False
    return True


@pytest.mark.parametrize("model", [model.__name__ for model in MODELS])
@pytest.mark.parametrize("simulated", ["1", "0"], ids=["simulator", "card"])
def test_the_gpu_agrees_with_the_cpu(model, simulated):
    if simulated == "0" and not has_card():
        pytest.skip("needs an NVIDIA GPU")
    done = launch(0, HERE / "device_models.py", model, NUMBA_ENABLE_CUDASIM=simulated)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ("-c", "import isocortex.pynn as sim; sim.setup(device='cuda')"),
        ("-c", "import nengo, isocortex.nengo as ours; ours.Simulator(nengo.Network(), device='cuda')"),
        ("-m", "isocortex", "run", __file__, "--device", "cuda"),
    ],
)
def test_an_absent_gpu_is_an_error(arguments):
    done = launch(0, *arguments, CUDA_VISIBLE_DEVICES="", NUMBA_ENABLE_CUDASIM="0")
    assert done.returncode
    assert "needs an NVIDIA GPU" in done.stderr


def test_a_missing_extra_gives_its_command():
    script = "import sys, isocortex.pynn as sim; sys.modules['numba_cuda'] = None; sim.setup(device='cuda')"
    assert "pip install '.[cuda]'" in launch(0, "-c", script).stderr

"""Choose where a plan runs."""

from isocortex.engine.programs.program import Program
from isocortex.errors import OptionError
from isocortex.ranks import world

DEVICES = "cpu", "cuda"


def program_class(device: str) -> type[Program]:
    """Raises if the device cannot be used."""
    if device not in DEVICES:
        raise OptionError(f"device must be 'cpu' or 'cuda', not {device!r}.")
    if device == "cpu":
        from isocortex.engine.cpu.program import CpuProgram

        return CpuProgram
    if world().size > 1:
        raise OptionError("device='cuda' runs on one GPU, so it cannot be used on several MPI ranks.")
    from isocortex.engine.cuda.cards import card
    from isocortex.engine.cuda.program import CudaProgram

    card()
    return CudaProgram

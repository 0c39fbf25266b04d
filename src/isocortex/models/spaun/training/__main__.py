"""`python -m isocortex.models.spaun.training symbols|objects|styles`"""

import sys
from typing import Annotated

import numpy as np
import typer
from threadpoolctl import threadpool_limits

from isocortex.errors import IsocortexError
from isocortex.files.archive import write_archive
from isocortex.models.convnet.layers import save_layers
from isocortex.models.spaun.handwriting import STYLE_KIND, STYLE_VERSION
from isocortex.models.spaun.trained import OBJECT_WEIGHTS, STYLE_WEIGHTS, SYMBOL_WEIGHTS
from isocortex.models.spaun.training.pathways import train_objects, train_symbols
from isocortex.models.spaun.training.styles import train_styles

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
Epochs = Annotated[int, typer.Option(min=1)]
Seed = Annotated[int, typer.Option(min=0)]


@app.command()
def symbols(epochs: Epochs = 20, seed: Seed = 0) -> None:
    """Remake the pathway that names symbols. The styles must be remade after it."""
    save_layers(SYMBOL_WEIGHTS, train_symbols(epochs, np.random.default_rng(seed)))


@app.command()
def objects(epochs: Epochs = 300, seed: Seed = 0) -> None:
    """Remake the pathway that sorts photographs."""
    save_layers(OBJECT_WEIGHTS, train_objects(epochs, np.random.default_rng(seed)))


@app.command()
def styles() -> None:
    """Remake the map from what V2 sees to the pen path that copies it."""
    write_archive(STYLE_WEIGHTS, STYLE_KIND, STYLE_VERSION, {}, train_styles())


if __name__ == "__main__":
    try:
        # One thread keeps the order of sums, and so the weights, the same on any number of cores.
        with threadpool_limits(1):
            app()
    except IsocortexError as error:
        sys.exit(f"isocortex: {error}")

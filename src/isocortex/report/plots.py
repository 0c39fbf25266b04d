"""Draw pictures as PNG. A user's labels go in the page, never through Matplotlib, and pyplot is not used."""

import io
import math
import warnings

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from isocortex.report.pictures import SPIKES, WEIGHTS, Grid, Picture, Traces

DPI = 150
WIDTH_INCHES = 9.0
LEFT, RIGHT = 0.085, 0.885
STYLE = {"font.size": 9, "axes.spines.top": False, "axes.spines.right": False, "axes.formatter.limits": (-4, 5)}
# Matplotlib's own arithmetic overflows on the values that a diverging model reaches.
LARGEST_DRAWN = 1e100
# Starts dark enough that a lone spike shows.
SPIKE_SHADES = LinearSegmentedColormap.from_list("spikes", ["#a9b8cc", "#0b1526"])


def png_of(picture: Picture) -> bytes:
    # The script may have changed any of these settings, and may still depend on them.
    with mpl.rc_context(), warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        mpl.rcdefaults()
        mpl.rcParams.update(STYLE)  # type: ignore[arg-type]
        file = io.BytesIO()
        FigureCanvasAgg(figure_of(picture)).print_png(file)
    return file.getvalue()


def figure_of(picture: Picture) -> Figure:
    grid, bounds, lines = picture.grid, picture.bounds, picture.lines
    figure = Figure((WIDTH_INCHES, 3.4 if bounds else 2.5), DPI)
    unit = _unit(bounds or lines)
    value = "value" if unit == 1 else f"value / {unit:g}"
    if grid and bounds and lines and picture.kind == WEIGHTS:
        axes = figure.add_axes((LEFT, 0.14, 0.45, 0.77))
        _draw_bounds(axes, bounds, unit)
        _draw_lines(axes, lines, unit)
        axes.set_title("Range of all, and those that changed most", fontsize=9)
        axes.set_ylabel(value)
        matrix = figure.add_axes((0.61, 0.14, RIGHT - 0.61, 0.77))
        _draw_heat(matrix, grid, unit, -0.5, 1.0)
        matrix.set_title("At the end", fontsize=9)
        matrix.set(xlabel="column", ylabel="row")
        matrix.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        matrix.invert_yaxis()
    elif grid and bounds:
        axes = figure.add_axes((LEFT, 0.14, RIGHT - LEFT, 0.2))
        _draw_bounds(axes, bounds, unit)
        axes.set_ylabel("range" if unit == 1 else f"range / {unit:g}")
        heat = figure.add_axes((LEFT, 0.41, RIGHT - LEFT, 0.55), sharex=axes)
        _draw_heat(heat, grid, unit, picture.start - picture.interval / 2, picture.interval)
        heat.set_ylabel("index")
        heat.tick_params(labelbottom=False)
    else:
        axes = figure.add_axes((LEFT, 0.19, RIGHT - LEFT, 0.73))
        if grid and picture.kind == SPIKES:
            _draw_raster(axes, grid, picture)
        elif lines:
            _draw_lines(axes, lines, unit)
            axes.set_ylabel(value)
            if len(lines.names) > 1:
                axes.legend(loc="center left", bbox_to_anchor=(1.005, 0.5), frameon=False, labelspacing=0.25)
    axes.set_xlabel("time (s)")
    return figure


def _unit(traces: Traces | None) -> float:
    values = np.abs([traces.low, traces.high]) if traces else np.zeros(0)
    peak = values.max(initial=0, where=np.isfinite(values))
    return 10.0 ** math.floor(math.log10(peak)) if peak > LARGEST_DRAWN else 1.0


def _draw_lines(axes: Axes, traces: Traces, unit: float) -> None:
    """Each line visits both extremes of every stretch."""
    values = np.stack([traces.low, traces.high], axis=1).reshape(-1, len(traces.names)) / unit
    marker = "o" if len(traces.times) <= 30 else ""
    for line, name in zip(values.T, traces.names, strict=True):
        axes.plot(np.repeat(traces.times, 2), line, linewidth=1, marker=marker, markersize=3, label=name)
    axes.margins(x=0.005)


def _draw_bounds(axes: Axes, bounds: Traces, unit: float) -> None:
    low, high = bounds.low[:, 0] / unit, bounds.high[:, 0] / unit
    axes.fill_between(bounds.times, low, high, facecolor="#dde3ec", edgecolor="#66758c", linewidth=0.8)


def _draw_raster(axes: Axes, grid: Grid, picture: Picture) -> None:
    spikes = np.ma.masked_equal(grid.cells, 0)
    image = _draw_cells(axes, spikes, grid, picture.start - picture.interval / 2, picture.interval)
    image.set(cmap=SPIKE_SHADES, clim=(0, grid.cells.max() or 1))
    axes.set_ylabel("neuron")


def _draw_heat(axes: Axes, grid: Grid, unit: float, left: float, step: float) -> None:
    cells = np.ma.masked_invalid(grid.cells / unit)
    low, high = (cells.min(), cells.max()) if cells.count() else (0, 1)
    image = _draw_cells(axes, cells, grid, left, step)
    if low < 0 < high:
        image.set(cmap="RdBu_r", norm=Normalize(-max(-low, high), max(-low, high)))
    box = axes.get_position()
    axes.figure.colorbar(image, cax=axes.figure.add_axes((box.x1 + 0.012, box.y0, 0.012, box.height)))


def _draw_cells(axes: Axes, cells: np.ndarray, grid: Grid, left: float, step: float) -> AxesImage:
    rows, columns = np.multiply(cells.shape, grid.block)
    extent = left, left + step * columns, -0.5, rows - 0.5
    image = axes.imshow(cells, aspect="auto", origin="lower", interpolation="nearest", extent=extent)
    # The frame stands clear of the image, or it would cover the outermost cells.
    axes.spines[["left", "bottom"]].set_position(("outward", 2))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    return image

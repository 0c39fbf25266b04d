"""Tell ink from paper, whatever their colours and however the page is lit."""

import numpy as np
from PIL import Image
from scipy import ndimage, spatial

from isocortex.models.digits.framing import border, bounds, resized

# The least contrast that counts as writing: as a share of the brightest pixel, and in deviations of the noise.
FAINTEST, CLEAR_OF_NOISE = 0.015, 7
WIDEST_STROKE = 0.4  # as a share of the image
THUMBNAIL = 40


def ink_of(pixels: np.ndarray) -> np.ndarray:
    """How much ink covers each of `Picture.pixels`, from 0 to 1. It is all zeros if nothing is written."""
    plane = _grey(opaque(pixels))
    plane = _sheet_alone(ndimage.gaussian_filter(plane, min(1, max(plane.shape) / 200)))
    is_dark = _is_ink_dark(plane)
    page = plane if is_dark else -plane
    paper = _paper(page)
    ink = (paper - page).clip(0)
    contrast = ink.max() / max(plane.max(), 1e-6)
    is_texture = contrast < 0.1 and ink.max() < 7 * np.percentile(ink, 75)
    if is_texture or contrast < FAINTEST or ink.max() < CLEAR_OF_NOISE * _noise(plane):
        return np.zeros_like(ink)
    if is_dark:
        # Dark ink reflects a share of the light, so its contrast falls in shadow.
        ink /= (paper / paper.max()).clip(0.4)
    return ink / ink.max()


def opaque(pixels: np.ndarray) -> np.ndarray:
    """Fill in what is transparent: to contrast with strokes drawn on nothing, or to match a cut-out page."""
    colour, opacity = pixels[..., :3], pixels[..., 3:]
    if opacity.min() > 0.99 * opacity.max() or opacity.max() == 0:
        return colour
    solid = opacity[..., 0] > 0.5 * opacity.max()
    colours = colour[solid] / opacity[solid]
    if solid[bounds(solid)].mean() > 0.75 and np.ptp(colours, axis=0).max() > 0.25:
        return colour + (1 - opacity) * np.median(colours, axis=0)
    return colour + (1 - opacity) * (colours.mean() < 0.5)


def _grey(colour: np.ndarray) -> np.ndarray:
    """Mix the channels so that edges are strongest, since ink and paper may differ only in hue."""
    steps = np.concatenate([(colour[2:] - colour[:-2]).reshape(-1, 3), (colour[:, 2:] - colour[:, :-2]).reshape(-1, 3)])
    steps *= np.abs(steps).sum(axis=1, keepdims=True)
    mix = np.linalg.eigh(steps.T @ steps)[1][:, -1]
    mix = mix / np.abs(mix).sum() * (1 if mix.sum() >= 0 else -1)
    return colour @ mix - mix[mix < 0].sum()


def _sheet_alone(plane: np.ndarray) -> np.ndarray:
    """Crop away the table round a sheet, the margin round a plot, or the box round a form's field."""
    if min(plane.shape) <= THUMBNAIL:
        return plane
    middle = np.mean(np.percentile(plane, [2, 98]))
    for side in (plane > middle, plane < middle):
        labels, _ = ndimage.label(side)
        for label in np.flatnonzero(np.bincount(labels.ravel())[1:] > 0.04 * plane.size) + 1:
            region = labels == label
            if _stands_apart(region) and (sheet := _written_rectangle(region)) is not None:
                inside = ndimage.minimum_filter(sheet, 5, mode="constant")
                if (inside & region).any():
                    # Paper, not ink, is carried outwards to fill the corners of a tilted sheet.
                    nearest = ndimage.distance_transform_edt(~inside, return_distances=False, return_indices=True)
                    paper = np.where(ndimage.minimum_filter(region, 5), plane, np.median(plane[region]))
                    return np.where(inside, plane, paper[tuple(nearest)])[bounds(inside)]
    return plane


def _stands_apart(region: np.ndarray) -> bool:
    """Whether a region is neither the image's background nor the band between two ruled lines."""
    shape = region[bounds(region)].shape
    return bool(border(region).mean() < 0.35 and max(shape) < 2.5 * min(shape))


def _written_rectangle(region: np.ndarray) -> np.ndarray | None:
    """The region with its holes filled, if it is roughly a rectangle and the holes are large enough to be writing."""
    filled = ndimage.binary_fill_holes(region)
    holes = ndimage.find_objects(ndimage.label(filled & ~region)[0])
    if max((max(region[hole].shape) for hole in holes), default=0) < max(6, 0.1 * np.sqrt(filled.sum())):
        return None
    points = np.argwhere(filled & ~ndimage.binary_erosion(filled))
    corners = points[spatial.ConvexHull(points).vertices]
    angles = np.radians(np.arange(180))
    widths = np.ptp(corners @ [np.cos(angles), np.sin(angles)], axis=0) + 1
    is_rectangle = filled.sum() > 0.88 * (widths[:90] * widths[90:]).min()
    return filled if is_rectangle and region.sum() > 0.72 * filled.sum() else None


def _is_ink_dark(plane: np.ndarray) -> bool:
    """Ink is what stands out from the local median, which follows gradients and the edges of shadows."""
    small = resized(plane, min(THUMBNAIL, max(plane.shape)))
    local = Image.fromarray(ndimage.median_filter(small, max(small.shape) // 4 * 2 + 1, mode="nearest"))
    marks = plane - np.asarray(local.resize(plane.shape[::-1], Image.Resampling.BILINEAR))
    if np.mean(np.abs(marks) > 0.35 * np.ptp(plane)) > 0.15:
        # Strokes crowd the image, so paper is whichever tone is commoner, above all round the edge.
        is_light = plane > (plane.min() + plane.max()) / 2
        return bool(is_light.mean() + 2 * border(is_light).mean() > 1.5)
    return bool(np.sum(marks * marks * marks) < 0)


def _noise(plane: np.ndarray) -> float:
    """The standard deviation of the grain, from the smaller differences between pixels, which strokes do not affect."""
    if min(plane.shape) < 24:
        return 0
    step = min(3, 1 + max(plane.shape) // 64)  # far enough apart to be independent after smoothing
    curvature = plane[2 * step :] - 2 * plane[step:-step] + plane[: -2 * step]
    # For normal noise, the lower quartile of this is 0.32 * sqrt(6) deviations.
    return float(np.percentile(np.abs(curvature), 25)) / 0.78


def _paper(page: np.ndarray) -> np.ndarray:
    """The page as it would look without its dark ink."""
    level = np.percentile(page, 85)
    if _is_cropped_to_strokes(level - page):
        return np.full_like(page, level)
    # A closing erases whatever is darker and narrower than its window, and keeps shadows that reach the edge.
    reach = max(2, round(WIDEST_STROKE * max(page.shape) / 2))
    paper = ndimage.grey_closing(np.pad(page, reach, mode="edge"), 2 * reach + 1)[reach:-reach, reach:-reach]
    # It rides on the peaks of the grain.
    return paper - np.percentile(paper - page, 35)


def _is_cropped_to_strokes(darkness: np.ndarray) -> bool:
    """Whether strokes on even paper run from edge to edge, where a closing would take them for shadows."""
    size, strong = max(darkness.shape), darkness > 0.5 * darkness.max()
    spans = [lines[:2].any() and lines[-2:].any() for lines in (strong, strong.T)]
    if not any(spans) or size <= THUMBNAIL / 2:
        return any(spans)
    is_shaded = ndimage.minimum_filter((darkness > 0.12 * darkness.max()) & ~strong, 4 + size // 25)
    is_even = is_shaded.mean() < 0.02 or np.mean(np.abs(darkness) < 0.02 * darkness.max()) > 0.3
    covers_a_side = any(side.all() for side in (strong[0], strong[-1], strong[:, 0], strong[:, -1]))
    is_narrow = ndimage.distance_transform_edt(np.pad(strong, 1)).max() < 0.3 * size
    return bool(is_even and is_narrow and (all(spans) or not covers_a_side))

"""Bilinear resizing that rounds as scikit-image 0.15 does.

The result is truncated to whole levels, so in a flat area the last bit decides the level. That is why
the sample positions come from a fitted transform and not from the exact ratio.
"""

import numpy as np

from anypolicy.spaces import Array


class Bilinear:
    """Resizes byte pictures of one shape. `smooth` blurs each channel first, against aliasing."""

    def __init__(self, shape: tuple[int, ...], height: int, width: int, smooth: bool = False) -> None:
        ratios = np.array([shape[1] / width, shape[0] / height])
        corners = np.array([[0, 0], [0, height - 1], [width - 1, height - 1]])
        fit = _fit_affine(corners, ratios * (corners + 0.5) - 0.5)
        channels = shape[2] if len(shape) == 3 else 1
        self.shape = (height, width, *shape[2:])
        self.blur = np.maximum(0, (ratios[::-1] - 1) / 2) if smooth else None
        self.rows, down = _neighbours(fit[1, 1] * np.arange(height) + fit[1, 2], shape[0])
        columns, across = _neighbours(fit[0, 0] * np.arange(width) + fit[0, 2], shape[1])
        # Channels are folded into columns, which numpy handles much faster than a short last axis.
        self.columns = (columns[:, :, None] * channels + np.arange(channels)).reshape(2, -1)
        self.down, self.across = down[:, :, None], across.repeat(channels, axis=1)

    def __call__(self, picture: Array) -> Array:
        picture = picture.astype(np.uint8, copy=False)
        if self.blur is not None:
            from scipy.ndimage import gaussian_filter

            picture = gaussian_filter(picture, self.blur, mode="mirror", axes=(0, 1))
        lines = picture.reshape(len(picture), -1)[self.rows]
        left, right = (lines.take(each, axis=2) for each in self.columns)
        upper, lower = (left * self.across[0] + right * self.across[1]) * self.down
        axes = None if self.blur is None else (0, 1)
        resized: Array = (upper + lower).astype(np.uint8).reshape(self.shape)
        result: Array = np.maximum(resized, picture.min(axes), out=resized)
        return result


def _neighbours(positions: Array, size: int) -> tuple[Array, Array]:
    """The indices on both sides of each position, mirrored at the edges, and their weights."""
    indices = np.abs([np.floor(positions), np.ceil(positions)]).astype(np.intp)
    past = positions - np.floor(positions)
    return np.minimum(indices, 2 * (size - 1) - indices).clip(0), np.array([1 - past, past])


def _fit_affine(sources: Array, targets: Array) -> Array:
    """The total-least-squares transform between two sets of points, with Hartley's normalisation."""
    (to_source, source), (to_target, target) = _normalised(sources), _normalised(targets)
    zeros = np.zeros_like(source)
    equations = np.block([[source, zeros, target[:, :1]], [zeros, source, target[:, 1:2]]])
    solution = np.linalg.svd(equations)[2][-1]
    transform = np.append(-solution[:-1] / solution[-1], [0, 0, 1]).reshape(3, 3)
    fit: Array = np.linalg.inv(to_target) @ transform @ to_source
    return fit


def _normalised(points: Array) -> tuple[Array, Array]:
    """The transform that centres and scales the points, and its homogeneous results."""
    centre = points.mean(axis=0)
    scale = np.sqrt(2) / np.sqrt(np.sum((points - centre) ** 2) / len(points))
    transform = np.array([[scale, 0, -scale * centre[0]], [0, scale, -scale * centre[1]], [0, 0, 1]])
    return transform, (transform @ np.vstack([points.T, np.ones(len(points))])).T

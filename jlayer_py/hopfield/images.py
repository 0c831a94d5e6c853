"""Black-and-white patterns from image files."""

import os
from typing import Any

import numpy as np

from jlayer_py.hopfield.coding import read_shape

#: Greys that span less than this are one flat tone with noise on it.
_FLAT = 0.08


def read_image(
    path: str | os.PathLike[str], shape: Any = None, *, threshold: float | None = None
) -> np.ndarray:
    """The picture in an image file as a pattern: 1 where it is dark, -1 where it is light.

    The picture is taken as a viewer shows it: turned upright as the camera recorded, with colours by their
    brightness, and on white where it is transparent. Pillow reads the file: PNG, JPEG, GIF, BMP, WebP,
    TIFF, PBM, PGM, PPM and more.

    Parameters
    ----------
    shape
        The rows and columns to stretch it to. By default it keeps its size.
    threshold
        The brightness, from 0 for black to 1 for white, below which a pixel is dark. By default it is the one
        that best splits this picture into two tones (Otsu's method), so faint drawings are not lost.

    Raises
    ------
    ValueError
        If the file is damaged or is not such an image.
    """
    if shape is not None and len(shape := read_shape(shape)) != 2:
        raise ValueError(f"shape must be (rows, columns), got {shape}")
    if threshold is not None and not 0 <= threshold <= 1:
        raise ValueError(f"threshold must be a brightness from 0 (black) to 1 (white), got {threshold}")
    try:
        from PIL import ExifTags, Image, ImageOps
    except ImportError as error:
        raise ImportError(
            "reading images needs Pillow, which comes with the plot extra: "
            'run pip install ".[plot]" in the jlayer_py repository'
        ) from error
    Image.init()
    formats = [name for name in Image.OPEN if name != "EPS"]  # that one is a program, for Ghostscript to run
    with open(path, "rb") as file:
        try:
            # Decoding alone skips a PNG's checksums.
            Image.open(file, formats=formats).verify()
            image = Image.open(file, formats=formats)
            image.load()
            # Turning a picture writes its tags again, which fails on any that the camera has mistyped.
            for tag in set(image.getexif()) - {ExifTags.Base.Orientation}:
                del image.getexif()[tag]
            ImageOps.exif_transpose(image, in_place=True)
            grey = Image.fromarray(_brightness(image))
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            reason = (
                "it is not a known kind of image" if type(error) is Image.UnidentifiedImageError else error
            )
            raise ValueError(
                f"cannot read {os.fspath(path)}: {reason}. If it is damaged, export it again as PNG or JPEG."
            ) from None
    levels = np.asarray(grey.resize(shape[::-1], Image.Resampling.BOX) if shape else grey)
    return np.where(levels < (_split(levels) if threshold is None else threshold), 1, -1)


def _brightness(image: Any) -> np.ndarray:
    """Each pixel over white, from 0 to 1."""
    if image.mode == "F" or (image.mode == "I" and image.format == "TIFF"):
        # These have no fixed value for white.
        values = np.nan_to_num(np.asarray(image, np.float32))
        black, white = min(values.min(), 0), max(values.max(), 1)
        return (values - black) / (white - black)
    if image.mode.startswith("I"):
        # Pillow's conversions clip 16-bit greys instead of scaling them.
        values = np.asarray(image, np.float32)
        return np.where(values == image.info.get("transparency", -1), np.float32(1), values / 65535)
    grey, alpha = (np.asarray(band, np.float32) / 255 for band in image.convert("RGBA").convert("LA").split())
    return grey * alpha + (1 - alpha)


def _split(levels: np.ndarray) -> float:
    """The threshold with the most variance between the dark and the light pixels."""
    if np.ptp(levels) < _FLAT:
        return np.inf if levels.mean() < 0.5 else -np.inf
    counts, edges = np.histogram(levels, 256)
    dark, total = np.cumsum(counts, dtype=float), np.cumsum(counts * np.arange(256.0))
    between = (total[-1] * dark - total * dark[-1])[:-1] ** 2 / (dark * (dark[-1] - dark))[:-1]
    return float(edges[1 + between.argmax()])

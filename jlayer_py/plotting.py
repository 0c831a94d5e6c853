"""Showing a figure or an animation, or saving it when asked or when there is no screen."""

import argparse
from pathlib import Path
from typing import Any


def pyplot() -> Any:
    """Import and return `matplotlib.pyplot`.

    Raises
    ------
    ImportError
        If Matplotlib, which comes with the `plot` extra, is not installed.
    """
    try:
        import matplotlib.pyplot
    except ImportError as error:
        raise ImportError(
            "drawing needs Matplotlib, which comes with the plot extra: "
            'run pip install ".[plot]" in the jlayer_py repository'
        ) from error
    return matplotlib.pyplot


def show(picture: Any, name: str) -> None:
    """Open a window with `picture`, or save it and print where.

    It is saved to the file that `--save FILE` names on the command line. With no screen and no such
    option, it is saved to `<name>.png` (`<name>.gif` for an animation) in the current folder.

    Parameters
    ----------
    picture
        A Matplotlib figure or animation. An animation saved in a still format, such as PNG, gives its last
        frame.
    name
        The default file name, without a suffix.
    """
    plt = pyplot()
    from matplotlib.animation import Animation
    from matplotlib.backends import BackendFilter, backend_registry

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--save", metavar="FILE", type=Path)
    path = parser.parse_known_args()[0].save
    screenless = plt.get_backend().lower() in backend_registry.list_builtin(BackendFilter.NON_INTERACTIVE)
    if path is None and not screenless:
        plt.show()
        return
    animated = isinstance(picture, Animation)
    path = path or Path(name)
    if not path.suffix:
        path = path.with_suffix(".gif" if animated else ".png")
    path.parent.mkdir(parents=True, exist_ok=True)
    if animated:
        _save_animation(picture, path)
    else:
        picture.savefig(path)
        plt.close(picture)
    print(f"Saved {path.resolve()}")


def _save_animation(animation: Any, path: Path) -> None:
    from matplotlib.animation import AbstractMovieWriter

    class LastFrame(AbstractMovieWriter):
        def setup(self, fig: Any, outfile: Any, dpi: Any = None) -> None:
            super().setup(fig, outfile, dpi)

        def grab_frame(self, **options: Any) -> None:
            pass

        def finish(self) -> None:
            self.fig.savefig(self.outfile)

    if path.suffix.lower() in (".png", ".jpg", ".jpeg", ".pdf", ".svg"):
        animation.save(path, writer=LastFrame())
    else:
        # Pillow comes with Matplotlib; the default writer needs ffmpeg.
        animation.save(path, writer="pillow" if path.suffix.lower() == ".gif" else None)

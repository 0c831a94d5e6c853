"""Keeping the state of layers in a file."""

from jlayer_py.saving.files import SavedFile, load, save, write

__all__ = ["SavedFile", "load", "save", "write"]

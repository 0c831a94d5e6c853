import pytest

from jlayer_py.storage import footprint


@pytest.fixture(params=["grid stencil", "wide grid stencil"])
def grid_layout(request, monkeypatch):
    """Run the test once with tables of offsets, and once with every stencil taken as too wide for them."""
    if request.param == "wide grid stencil":
        monkeypatch.setattr(footprint, "MOST_TABULATED", -1)
    return request.param

import pytest

from . import surface


@pytest.mark.parametrize("name", ["names.txt", "openapi.json"])
def test_the_public_surface_changes_only_on_purpose(name):
    """A release may add to these files. What it removes or renames breaks someone's program."""
    path = surface.HERE / name
    assert surface.files()[path].splitlines() == path.read_text().splitlines(), surface.__doc__

import pytest

from ramet.helpers import bundled_bubblewrap


@pytest.mark.linux
def test_the_build_bundles_bubblewrap_with_its_licence_and_source():
    folder = bundled_bubblewrap().parent
    assert "GPL" in (folder / "LICENSE.bubblewrap").read_text().replace("General Public License", "GPL")
    assert "bwrap is bubblewrap 0." in (folder / "SOURCE.bubblewrap").read_text()

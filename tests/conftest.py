import tarfile

import pytest

from augprim.batches import devices
from locations import SHARED


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        try:
            devices.cupy()
        except RuntimeError as error:
            pytest.skip(str(error))


@pytest.fixture(scope="session")
def rpp_data(tmp_path_factory):
    """RPP's own test_suite folder, with its inputs and goldens."""
    archive = SHARED / "data" / "rpp-data.tar.xz"
    if not archive.exists():
        pytest.skip("RPP's data is not beside the checkout, in ../shared/data")
    folder = tmp_path_factory.mktemp("rpp")
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    return folder / "rpp-data"

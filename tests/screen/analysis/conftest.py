import pytest

from tests.screen.analysis.plates import synthetic_screen


@pytest.fixture(scope="session")
def screen():
    return synthetic_screen()


@pytest.fixture(scope="session")
def bbbc021(real_data):
    from invasion_core.io.tables import read_table

    return read_table(real_data / "screen" / "bbbc021_wells.csv.gz")

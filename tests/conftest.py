from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout. It belongs to others, so is read in place."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return folder

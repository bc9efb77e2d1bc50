import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLNLU_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("CLNLU_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public data sets: set CLNLU_DATA to their folder")
    return Path(folder)

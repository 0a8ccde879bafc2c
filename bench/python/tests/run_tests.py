"""Runs the tests for CTest, or says which package they lack and reports that they were skipped."""

import importlib.util
import sys
from pathlib import Path

SKIPPED = 77

if __name__ == "__main__":
    if missing := [name for name in ("pytest", "cloudpickle") if importlib.util.find_spec(name) is None]:
        print(f"The Python tests need: pip install {' '.join(missing)}")
        sys.exit(SKIPPED)
    import pytest

    plugins = ["-p", "no:cacheprovider", "-p", "no:headroom", "-p", "headroom_gpu.pytest_plugin"]
    sys.exit(pytest.main([*plugins, "-q", str(Path(__file__).parent), *sys.argv[1:]]))

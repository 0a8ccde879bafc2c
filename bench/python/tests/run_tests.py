"""Runs the named tests for CTest, and tells it when they were all skipped or lack a package."""

import importlib.util
import sys

SKIPPED = 77


class Passes:
    count = 0

    def pytest_runtest_logreport(self, report):
        self.count += report.when == "call" and report.passed


if __name__ == "__main__":
    if missing := [name for name in ("pytest", "cloudpickle") if importlib.util.find_spec(name) is None]:
        print(f"The Python tests need: pip install {' '.join(missing)}")
        sys.exit(SKIPPED)
    import pytest

    passes = Passes()
    plugins = ["-p", "no:cacheprovider", "-p", "no:headroom", "-p", "headroom_gpu.pytest_plugin"]
    code = pytest.main([*plugins, "-q", "-rfEs", *sys.argv[1:]], plugins=[passes])
    sys.exit(code or (0 if passes.count else SKIPPED))

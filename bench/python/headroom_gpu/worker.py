"""The worker that `headroom run` starts for a Python backend. It takes a benchmark binary's flags."""

import os
import signal
import sys

from headroom_gpu.command import IN_WORKER

EXIT_UNAVAILABLE = 3


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C stops the run, and is not a failure of the backend.
    os.environ[IN_WORKER] = "1"
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # A kernel's own child processes get Python's usual path. Python 3.10 ignores this variable.
    os.environ.pop("PYTHONSAFEPATH", None)
    if sys.path[0] == os.getcwd():
        del sys.path[0]  # A folder there called triton must not stand in for the package.
    try:
        import torch  # First, so that the process has PyTorch's copies of CUPTI, cuBLAS and cuDNN.
    except ImportError as error:
        print(f"headroom: a Python backend needs PyTorch, and {sys.executable} says: {error}", file=sys.stderr)
        return EXIT_UNAVAILABLE
    try:
        from headroom_gpu import _native
    except ImportError as error:
        print(f"headroom: this headroom_gpu was built without CUDA or for another Python: {error}", file=sys.stderr)
        return EXIT_UNAVAILABLE
    from headroom_gpu.adapter import Adapter

    torch.set_grad_enabled(False)
    return _native.serve(sys.argv, Adapter)


if __name__ == "__main__":
    sys.exit(main())

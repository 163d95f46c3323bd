"""Process-wide settings for every process that handles patients' inputs."""

import ctypes
import logging
import os
import sys
import traceback
import warnings


class RemoteFault(Exception):
    """Stands for an unexpected exception in a helper process, as `describe_fault` put it."""


def prepare_process() -> None:
    """Call before NumPy and OpenCV are imported."""
    # We run one input on each core; the libraries' own pools would only contend.
    for pool in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(pool, "1")
    # Decoders' warnings quote the file, and a core dump would hold it whole.
    warnings.simplefilter("ignore")
    logging.lastResort = logging.NullHandler()
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def release_free_memory() -> None:
    """Hand freed memory back to the system. glibc keeps it; other allocators need no telling."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def describe_fault(error: BaseException) -> str:
    """Where an unexpected exception arose, without its message, which may quote the input."""
    frames = traceback.format_tb(error.__traceback__)
    return f"{''.join(frames)}{error if isinstance(error, RemoteFault) else type(error).__name__}"

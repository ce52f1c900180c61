"""How numba compiles this package's inner loops."""

import hashlib
from pathlib import Path

from numba import njit

# No fast maths. Each caller gets its own copy of a kernel, and which copy runs depends on what the
# process has loaded, so all must round alike for a seed to give the same draws.
kernel = njit(  # type: ignore[call-overload]
    cache=True,
    nogil=True,
    error_model="numpy",
    no_cfunc_wrapper=True,
)


def source_key(path: str, detail: str) -> str:
    """Return a key for PyTensor's cache, which never looks at the source of a kernel."""
    sources = Path(path).read_bytes() + Path(__file__).read_bytes()
    return hashlib.sha256(sources + detail.encode()).hexdigest()

"""How numba compiles this package's inner loops."""

from numba import njit

kernel = njit(  # type: ignore[call-overload]
    cache=True,
    nogil=True,
    error_model="numpy",
    fastmath={"contract", "arcp", "nsz"},
    no_cfunc_wrapper=True,
)

"""The kernel languages that the package takes. Nothing else names an adapter."""

from tiletest._cutile.adapter import CuTile
from tiletest._enceladus.adapter import Enceladus
from tiletest._frontend import Frontend
from tiletest._triton.adapter import Triton

FRONTENDS: tuple[Frontend, ...] = (CuTile(), Triton(), Enceladus())


def frontend_of(kernel: object) -> Frontend:
    for frontend in FRONTENDS:
        if frontend.owns(kernel):
            return frontend
    kinds = " or ".join(frontend.kernels for frontend in FRONTENDS)
    raise TypeError(f"tiletest expects {kinds}, got {type(kernel).__name__}")

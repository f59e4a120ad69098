"""The compiler, build tools and libraries that a self-contained wheel is made with.

A distribution's own would tie the wheel to its glibc, and its libxml2 brings 30 MB of ICU.
"""

import os
import platform
import sys
from pathlib import Path

_EVERYWHERE = (
    *("autoconf", "automake", "libtool", "make", "pkg-config"),
    *("json-c=0.18", "libxml2-devel=2.15"),
)
# On Linux, gcc and SLEEF are those that the tests run with. torch and Triton need glibc 2.28.
_LINUX = "gcc=12.4", "patchelf", "sleef=3.5.1"
_SPECS = {
    ("linux", "x86_64"): (*_LINUX, "sysroot_linux-64=2.28"),
    ("linux", "aarch64"): (*_LINUX, "sysroot_linux-aarch64=2.28"),
    ("darwin", "arm64"): ("llvm-openmp", "sleef=3.9"),  # the compiler is Apple's
}
_WITHOUT_ICU = ("icu<0a0",)

# Each of these would let the machine's own tools or libraries in.
_FOREIGN = (
    *("ACLOCAL_PATH", "CONDA_PREFIX", "CPATH", "C_INCLUDE_PATH", "HOST", "LD_LIBRARY_PATH"),
    *("LIBRARY_PATH", "PERL5LIB", "PKG_CONFIG", "PKG_CONFIG_PATH", "PREFIX"),
    *("AR", "CC", "CPP", "CPPFLAGS", "LD", "NM", "OBJDUMP", "RANLIB", "STRIP"),
)


def exists_for_this_machine() -> bool:
    has_glibc = platform.libc_ver()[0] == "glibc"
    return (sys.platform, platform.machine()) in _SPECS and (has_glibc or sys.platform != "linux")


def install(prefix: Path) -> None:
    import conda_forge  # which needs what requirements.txt lists

    print("tiletest: getting a toolchain from conda-forge", file=sys.stderr, flush=True)
    try:
        specs = (*_EVERYWHERE, *_SPECS[sys.platform, platform.machine()])
        conda_forge.install(prefix, specs, _WITHOUT_ICU)
    except Exception as error:  # rattler's errors have no base of their own
        raise SystemExit(
            f"error: cannot get the toolchain from conda-forge: {error}\n"
            "Name a mirror in TILETEST_CONDA_CHANNEL, or set TILETEST_TOOLCHAIN=system to build "
            "with this machine's compiler and libraries."
        ) from None


def environment(prefix: Path) -> dict[str, str]:
    """Ours, changed so that `configure` finds what is under `prefix`."""
    variables = {name: value for name, value in os.environ.items() if name not in _FOREIGN}
    variables["PATH"] = os.pathsep.join([str(prefix / "bin"), *os.get_exec_path()])
    variables["PKG_CONFIG_LIBDIR"] = str(prefix / "lib/pkgconfig")
    variables["LDFLAGS"] = f"-L{prefix}/lib -Wl,-rpath,{prefix}/lib"
    # Not CFLAGS, into which a conda environment or a distribution may have put -march.
    variables["CFLAGS"] = os.environ.get("TILETEST_CFLAGS", "-O2")
    if sys.platform == "darwin":
        compiler = "/usr/bin/clang"
        variables["CPPFLAGS"] = f"-I{prefix}/include"
        variables.setdefault("MACOSX_DEPLOYMENT_TARGET", "14.0")
    else:
        triplet = f"{platform.machine()}-conda-linux-gnu"
        compiler = f"{triplet}-gcc"
        for tool in "ar", "nm", "objdump", "ranlib", "strip":
            variables[tool.upper()] = f"{triplet}-{tool}"
        # Bound lazily, some OpenMP calls could reach torch's runtime and the rest our own.
        variables["LDFLAGS"] += " -Wl,-z,now"
    variables["CC"] = f"{os.environ.get('TILETEST_CC_LAUNCHER', '')} {compiler}".strip()
    return variables

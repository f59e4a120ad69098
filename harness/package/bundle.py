"""Copies into a wheel the shared libraries that it needs, with their licence notices."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

_INDEX = """\
This wheel carries the libraries below, as conda-forge built them. They are shared libraries, and
unchanged but for their names and search paths. Each one's licence is in the folder named after it.
The recipe of each build, which names its source, is in the conda-forge package of that name.
"""

Package = dict[str, Any]  # a record in conda-meta


def _run_module(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *arguments], check=True)


def _only(folder: Path, pattern: str) -> Path:
    (path,) = folder.glob(pattern)
    return path


def _owner(library: Path, packages: list[Package]) -> Package:
    original = re.sub(r"(-[0-9a-f]{8})+\.", ".", library.name)  # auditwheel adds a hash
    for package in packages:
        if f"lib/{original}" in package["files"]:
            return package
    raise SystemExit(f"error: {original} is not from the toolchain, so its licence is unknown")


def _notices(package: Package, packages: list[Package]) -> list[Path]:
    root = Path(package["extracted_package_dir"])
    found = [*root.glob("info/licenses/**/*"), *root.glob("share/licenses/**/*")]
    notices = [path for path in found if path.is_file()]
    if not notices:
        raise SystemExit(f"error: the package {package['name']} has no licence notice")
    # GCC's runtime libraries come with their exception to the GPL, but without the GPL.
    if "GCC-exception" in package["license"]:
        make = next(other for other in packages if other["name"] == "make")
        notices.append(Path(make["extracted_package_dir"], "info/licenses/COPYING"))
    return notices


def _add_notices(tree: Path, prefix: Path) -> None:
    packages = [json.loads(path.read_bytes()) for path in prefix.glob("conda-meta/*.json")]
    licences = _only(tree, "*.dist-info") / "licenses"
    lines = [_INDEX]
    for library in sorted([*tree.glob("tiletest.libs/*"), *tree.glob("tiletest/.dylibs/*")]):
        package = _owner(library, packages)
        folder = licences / package["name"]
        for notice in _notices(package, packages):
            target = folder / notice.as_posix().rpartition("/licenses/")[2]
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(notice, target)
        lines.append("{}: {name} {version} {build}, {license}".format(library.name, **package))
    (licences / "THIRD-PARTY.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


def bundle(wheel: Path, prefix: Path, scratch: Path) -> Path:
    """Returns the new wheel, in `scratch`. `prefix` is the toolchain that built the old one."""
    if sys.platform == "darwin":
        _run_module("delocate.cmd.delocate_wheel", "--wheel-dir", scratch / "repaired", wheel)
    else:
        _run_module("auditwheel", "repair", "--wheel-dir", scratch / "repaired", wheel)
    _run_module("wheel", "unpack", "--dest", scratch / "tree", _only(scratch, "repaired/*.whl"))
    tree = _only(scratch, "tree/*")
    _add_notices(tree, prefix)
    _run_module("wheel", "pack", "--dest-dir", scratch, tree)
    return _only(scratch, "*.whl")

"""Small cases around an entry that does nothing, so that its buffers show what was bound."""

import numpy as np


def idle_entry(parameters=""):
    return f"cuda_tile.module @m {{\n  entry @idle({parameters}) {{\n    return\n  }}\n}}\n"


def write_case(folder, lines, parameters="", name="case.tile"):
    path = folder / name
    directives = "".join(f"//! {line}\n" for line in lines)
    path.write_text(directives + idle_entry(parameters), encoding="utf-8")
    return path


def saved_buffers(tiletest, case, *options, **settings):
    folder = case.parent / "saved"
    tiletest(case, "--save", folder, *options, **settings)
    return {path.stem: np.load(path) for path in folder.glob("*.npy")}


def make_buffers(tiletest, folder, values, *options):
    """What `buffer NAME = VALUE` gives for each of the values."""
    lines = ["launch grid=1", *(f"buffer {name} = {value}" for name, value in values.items())]
    return saved_buffers(tiletest, write_case(folder, lines), *options)


def bits(array):
    return array.view(f"u{array.itemsize}").ravel().tolist()

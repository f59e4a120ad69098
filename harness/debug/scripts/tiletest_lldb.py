"""Makes lldb show tiles, and keeps it in the kernel. `tiletest --lldb` loads this."""

import re
from typing import Any

import lldb
from tiletest_values import Element, Launch

MOST_MANIFEST_BYTES = 1 << 20


def _in_kernel(frame: Any) -> bool:
    in_driver = frame.GetModule().GetFileSpec().GetFilename() == "tiletest-driver.so"
    return bool(in_driver and frame.GetFunction().IsValid())


def _launch(target: Any) -> "Launch | None":
    """The drivers of earlier launches are still loaded, so the frame says which is meant."""
    process = target.GetProcess()
    frame = next(filter(_in_kernel, process.GetSelectedThread()), None)
    if frame is None:
        return None

    def read(address: int, size: int) -> bytes:
        return bytes(process.ReadMemory(address, size, lldb.SBError()))

    manifest = frame.GetModule().FindSymbol("tiletest_manifest").GetStartAddress()
    address = manifest.GetLoadAddress(target)
    return Launch(read, process.ReadCStringFromMemory(address, MOST_MANIFEST_BYTES, lldb.SBError()))


def summary(value: Any, _session: Any) -> str:
    value = value.GetNonSyntheticValue()
    value = value.Dereference() if value.GetType().IsReferenceType() else value
    name, address = value.GetType().GetName(), value.GetLoadAddress()
    element = Element.of_type(name.partition("[")[0])
    target = value.GetTarget()
    launch = _launch(target)
    if not element or not launch or address == lldb.LLDB_INVALID_ADDRESS:
        return str(value.GetValue() or "")
    shape = [int(size) for size in re.findall(r"\[(\d+)\]", name)]
    return launch.show(element, shape, address, target.GetMaximumNumberOfChildrenToDisplay())


class NoChildren:
    """lldb would follow the summary of a reference with every lane of its tile."""

    def __init__(self, *_: Any) -> None:
        pass

    def num_children(self) -> int:
        return 0


class KernelFrame:
    """A watchpoint or Ctrl-C stops inside the interpreter, below the kernel's line."""

    def __init__(self, *_: Any) -> None:
        pass

    def handle_stop(self, context: Any, stream: Any) -> bool:
        thread = context.GetThread()
        for index, frame in enumerate(thread):
            if _in_kernel(frame):
                if index > 0:
                    thread.SetSelectedFrame(index)
                    stream.Print(f"{frame}\n")
                break
        return True


def __lldb_init_module(debugger: Any, _session: Any) -> None:
    types = r"^(const )?tt_(i[0-9]|t?b?f[0-9]|ptr<|view<).*"
    debugger.HandleCommand(f"type summary add -v -F {__name__}.summary -x '{types}'")
    debugger.HandleCommand(f"type synthetic add -l {__name__}.NoChildren -x '^tt_.*&'")
    debugger.HandleCommand(f"target stop-hook add -P {__name__}.KernelFrame")

"""Makes lldb show tiles, and keeps it in the kernel. `tiletest --lldb` loads this."""

import re
from typing import Any

import lldb
from tiletest_values import Element, Launch

MOST_MANIFEST_BYTES = 1 << 20


def _launch(target: Any) -> Launch:
    process = target.GetProcess()

    def address_of(name: str) -> int:
        symbol = target.FindSymbols(name).GetContextAtIndex(0).GetSymbol()
        return int(symbol.GetStartAddress().GetLoadAddress(target))

    def read(address: int, size: int) -> bytes:
        return bytes(process.ReadMemory(address, size, lldb.SBError()))

    manifest = address_of("tiletest_manifest")
    text = process.ReadCStringFromMemory(manifest, MOST_MANIFEST_BYTES, lldb.SBError())
    return Launch(read, int.from_bytes(read(address_of("tiletest_host"), 8), "little"), text)


def summary(value: Any, _session: Any) -> str:
    value = value.GetNonSyntheticValue()
    value = value.Dereference() if value.GetType().IsReferenceType() else value
    name, address = value.GetType().GetName(), value.GetLoadAddress()
    element = Element.of_type(name.partition("[")[0])
    if not element or address == lldb.LLDB_INVALID_ADDRESS:
        return str(value.GetValue() or "")
    shape = [int(size) for size in re.findall(r"\[(\d+)\]", name)]
    target = value.GetTarget()
    return _launch(target).show(
        element, shape, address, target.GetMaximumNumberOfChildrenToDisplay()
    )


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
            in_driver = frame.GetModule().GetFileSpec().GetFilename() == "tiletest-driver.so"
            if in_driver and frame.GetFunction().IsValid():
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

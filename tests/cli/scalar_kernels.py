"""Writes kernels on scalars and short tiles in a few words."""

I32, F32 = "tile<i32>", "tile<f32>"


def case(arguments, body, grid=1, element="i32"):
    """An argument whose value has brackets is a pointer, to `element` unless its name starts with
    `f`. The body has %b, the block, and the constants %c0 to %c4."""
    lines, parameters = [f"//! launch grid={grid}"], []
    for name, value in arguments.items():
        pointee = "f32" if name.startswith("f") else element
        is_pointer = "[" in str(value) or "&" in str(value)
        lines.append(f"//! arg {name} = {value}")
        parameters.append(f"%{name}: " + (f"tile<ptr<{pointee}>>" if is_pointer else I32))
    lines += [f"cuda_tile.module @m {{ entry @k({', '.join(parameters)}) {{"]
    lines += [f"%b, %by, %bz = get_tile_block_id : {I32}"]
    lines += [f"%c{n} = constant <i32: {n}> : {I32}" for n in range(5)]
    return "\n".join([*lines, *body, "return", "} }", ""])


def _address(name, buffer, index):
    pointer = f"tile<ptr<{'f32' if buffer.startswith('f') else 'i32'}>>"
    text = f"%{name}_at = offset %{buffer}, %{index} : {pointer}, {I32} -> {pointer}\n"
    return text, pointer, F32 if buffer.startswith("f") else I32


def load(name, buffer, index, mask=None, after=None):
    text, pointer, tile = _address(name, buffer, index)
    operands = f"%{name}_at" + (f", %{mask}, %c0" if mask else "")
    types = pointer + (f", tile<i1>, {tile}" if mask else "")
    token = f" token=%{after}_done" if after else ""
    return f"{text}%{name}, %{name}_done = load_ptr_tko weak {operands}{token} : {types} -> {tile}, token"


def store(name, buffer, index, value, mask=None, after=None):
    text, pointer, tile = _address(name, buffer, index)
    operands = f"%{name}_at, %{value}" + (f", %{mask}" if mask else "")
    types = f"{pointer}, {tile}" + (", tile<i1>" if mask else "")
    token = f" token=%{after}_done" if after else ""
    return f"{text}%{name}_done = store_ptr_tko weak {operands}{token} : {types} -> token"


def atomic(name, buffer, index, mode, value):
    text, pointer, tile = _address(name, buffer, index)
    return (
        f"{text}%{name}, %{name}_done = atomic_rmw_tko relaxed device %{name}_at, {mode}, %{value}"
        f" : {pointer}, {tile} -> {tile}, token"
    )


def op(name, kind, a, b, more=""):
    return f"%{name} = {kind} %{a}, %{b} {more} : {F32 if kind.endswith('f') else I32}"


def less(name, a, b):
    return f"%{name} = cmpi less_than %{a}, %{b}, signed : {I32} -> tile<i1>"


def view(name, buffer, size, tile=4):
    """Defines a partition view of so many i32, and gives its type too."""
    tensor = f"tensor_view<{size}xi32, strides=[1]>"
    tiles = f"partition_view<tile=({tile}), {tensor}>"
    return (
        f"%{name}_whole = make_tensor_view %{buffer}, shape = [{size}], strides = [1] : {tensor}\n"
        f"%{name} = make_partition_view %{name}_whole : {tiles}"
    ), tiles

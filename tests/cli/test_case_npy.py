"""Files that NumPy and ml_dtypes write are read, and NumPy reads ours."""

import ml_dtypes
import numpy as np
import pytest
from case_files import bits, make_buffers, write_case

DTYPES = {
    "i1": [np.bool_],
    "i4": [ml_dtypes.int4],
    "i8": [np.int8, np.uint8],
    "i16": [np.int16, np.uint16],
    "i32": [np.int32, np.uint32],
    "i64": [np.int64, np.uint64],
    "f16": [np.float16],
    "bf16": [ml_dtypes.bfloat16, np.uint16],
    "tf32": [np.float32],
    "f32": [np.float32],
    "f64": [np.float64],
    "f8E4M3FN": [ml_dtypes.float8_e4m3fn, np.uint8],
    "f8E5M2": [ml_dtypes.float8_e5m2, np.uint8],
    "f8E8M0FNU": [ml_dtypes.float8_e8m0fnu, np.uint8],
    "f4E2M1FN": [ml_dtypes.float4_e2m1fn, np.uint8],
}


def sample(element, dtype, shape):
    size = np.dtype(dtype).itemsize
    end = {"i1": 2, "i4": 16, "f4E2M1FN": 16}.get(element, 256**size)
    return np.random.default_rng(1).integers(0, end, shape, dtype=f"u{size}").view(dtype)


def forms(array):
    """The same array as it can be saved: (array, format version)."""
    yield from ((array, (major, 0)) for major in (1, 2, 3))
    yield np.asfortranarray(array), (1, 0)
    if array.dtype.kind in "iuf" and array.itemsize > 1:
        swapped = array.byteswap().view(array.dtype.newbyteorder(">"))
        yield swapped, (1, 0)
        yield np.asfortranarray(swapped), (2, 0)


def test_every_form_of_every_type_gives_the_same_buffer(tiletest, tmp_path):
    values, wanted = {}, {}
    for element, dtypes in DTYPES.items():
        for dtype in dtypes:
            array = sample(element, dtype, (3, 5, 7))
            for form, version in forms(array):
                name = f"b{len(values)}"
                with open(tmp_path / f"{name}.npy", "wb") as file:
                    np.lib.format.write_array(file, form, version)
                values[name], wanted[name] = f'{element} "{name}.npy"', array
    buffers = make_buffers(tiletest, tmp_path, values)
    for name, array in wanted.items():
        assert (buffers[name].shape, bits(buffers[name])) == (array.shape, bits(array)), values[
            name
        ]


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (1,) * 32, (301, 257)])
def test_shapes_survive_and_the_file_is_the_one_numpy_writes(tiletest, tmp_path, shape):
    array = np.arange(np.prod(shape, dtype=int), dtype=np.float32).reshape(shape)
    np.save(tmp_path / "x.npy", np.array(array, order="F"))
    saved = make_buffers(tiletest, tmp_path, {"x": 'f32 "x.npy"'})["x"]
    assert saved.dtype == np.float32
    assert saved.shape == shape
    assert np.array_equal(saved, array)
    assert ((tmp_path / "saved/x.npy").stat().st_size - array.nbytes) % 64 == 0


def refusal(tiletest, folder, element, *more):
    case = write_case(folder, ["launch grid=1", f'buffer x = {element} "x.npy"', *more])
    output = tiletest(case, status=2).output
    assert f"case.tile:{2 + len(more)}:" in output
    return output


@pytest.mark.parametrize(
    ("element", "dtype", "name"),
    [
        ("f32", np.float64, "float64"),
        ("f32", np.int32, "int32"),
        ("i32", np.float32, "float32"),
        ("i32", np.int64, "int64"),
        ("bf16", np.float16, "float16"),
        ("f16", ml_dtypes.bfloat16, "V2"),
        ("f8E4M3FN", ml_dtypes.float8_e5m2, "f1"),
        ("i8", np.bool_, "bool"),
        ("f64", np.complex64, "complex64"),
        ("i32", "U1", "U1"),
        ("i64", object, "|O"),
    ],
)
def test_a_wrong_dtype_names_both_sides(tiletest, tmp_path, element, dtype, name):
    np.save(tmp_path / "x.npy", np.zeros(4, dtype))
    output = refusal(tiletest, tmp_path, element)
    assert name in output
    assert f"`x` is {element}" in output


def test_a_wrong_size_names_both_sides(tiletest, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((2, 3), np.float32))
    np.save(tmp_path / "short.npy", np.zeros(5, np.float32))
    np.save(tmp_path / "turned.npy", np.zeros((3, 2), np.float32))
    output = refusal(tiletest, tmp_path, "f32", 'expect x = "short.npy"')
    assert "short.npy has 5 elements, but `x` has 6" in output
    output = refusal(tiletest, tmp_path, "f32", 'expect x = "turned.npy"')
    assert "[3,2]" in output
    assert "[2,3]" in output


def test_packed_fp4_is_not_mistaken_for_elements(tiletest, tmp_path):
    np.save(tmp_path / "x.npy", np.array([0x01, 0x21], np.uint8))
    assert "element 1" in refusal(tiletest, tmp_path, "f4E2M1FN")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "has 15 bytes of data, but its header promises 16"),
        (lambda data: data + b"\0", "has 17 bytes of data"),
        (lambda data: data[:40], "ends inside its header"),
        (lambda data: b"", "not a .npy file"),
        (lambda data: b"PK\3\4" + data, "zip archive"),
        (lambda data: data[:6] + b"\4" + data[7:], "version 4.0"),
        (
            lambda data: data.replace(b"(4,), }" + b" " * 17, b"(999999999999999999,), }"),
            "too large",
        ),
        (lambda data: data.replace(b"'<f4'", b"[   ]"), "not a plain number type"),
        (lambda data: data.replace(b"shape", b"shope"), "not a dictionary of"),
    ],
)
def test_a_damaged_file_is_refused(tiletest, tmp_path, damage, message):
    path = tmp_path / "x.npy"
    np.save(path, np.zeros(4, np.float32))
    path.write_bytes(damage(path.read_bytes()))
    assert message in refusal(tiletest, tmp_path, "f32")

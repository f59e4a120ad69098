"""Arrays that offer only DLPack. The capsules are built here, from dlpack.h's layout."""

import ctypes
import gc
import struct

import ml_dtypes
import numpy as np
import pytest
import tiletest

ct = pytest.importorskip("cuda.tile")
import cutile_kernels as k  # noqa: E402

FLOAT, BFLOAT, E4M3 = 2, 4, 10  # of DLDataTypeCode
READ_ONLY, COPIED = 1, 2
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(
    ("PyCapsule_New", ctypes.pythonapi)
)
PLAIN, VERSIONED = (ctypes.create_string_buffer(n) for n in (b"dltensor", b"dltensor_versioned"))


class Producer:
    """Without a `version`, it knows only the older kind of capsule."""

    def __init__(self, array, code=FLOAT, version=None, flags=0, device=1, offset=0, strides=True):
        self.array, self.version, self.flags = array, version, flags
        self.exports, self.deletions = [], 0
        self.shape = np.array(array.shape, np.int64)
        self.strides = np.array(array.strides, np.int64) // array.itemsize
        self.tensor = struct.pack(
            "PiiiBBHPPQ",
            *(array.ctypes.data - offset, device, 0, array.ndim, code, array.itemsize * 8, 1),
            *(self.shape.ctypes.data, self.strides.ctypes.data if strides else 0, offset),
        )
        self.deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self.delete)

    def delete(self, _managed):
        self.deletions += 1

    def __dlpack__(self, **options):
        if options and not self.version:
            raise TypeError("it takes no max_version")
        deleter = ctypes.cast(self.deleter, ctypes.c_void_p).value
        if self.version:
            managed = struct.pack("IIPPQ", *self.version, 0, deleter, self.flags) + self.tensor
        else:
            managed = self.tensor + struct.pack("PP", 0, deleter)
        self.exports.append(ctypes.create_string_buffer(managed))
        return new_capsule(self.exports[-1], VERSIONED if self.version else PLAIN, None)


def square(dtype=np.float32):
    return np.arange(16).reshape(4, 4).astype(dtype)


@pytest.mark.parametrize("version", [None, (1, 0), (1, 9)])
@pytest.mark.parametrize(
    ("dtype", "code"),
    [("f4", FLOAT), (ml_dtypes.bfloat16, BFLOAT), (ml_dtypes.float8_e4m3fn, E4M3)],
)
def test_types_offsets_and_strides(version, dtype, code):
    x, out = square(dtype), np.zeros((4, 4), dtype)
    arrays = Producer(x.T, code, version, offset=24), Producer(out, code, version, strides=False)
    for _ in range(2):
        tiletest.interpret(k.copy, (1,), arrays)
    assert out.tolist() == x.T.tolist()
    gc.collect()
    assert [array.deletions for array in arrays] == [len(array.exports) for array in arrays]


@pytest.mark.parametrize("flags", [READ_ONLY, COPIED])
def test_what_may_not_be_written(flags):
    x, out = square(), np.zeros((4, 4), np.float32)
    with pytest.raises(tiletest.InputError, match="`out`, a read-only array"):
        tiletest.interpret(k.copy, (1,), (x, Producer(out, version=(1, 0), flags=flags)))
    assert not out.any()
    tiletest.interpret(k.copy, (1,), (Producer(x, version=(1, 0), flags=flags), out))
    assert out.tolist() == x.tolist()


@pytest.mark.parametrize(
    ("options", "error"), [({"version": (2, 0)}, "version 2"), ({"device": 8}, "device type 8")]
)
def test_what_cannot_be_read(options, error):
    with pytest.raises(tiletest.InputError, match=error):
        tiletest.interpret(k.copy, (1,), (Producer(square(), **options), square()))


def test_a_capsule_of_memory_on_a_gpu(python, mock_driver):
    main = """
        import numpy as np, tiletest, cutile_kernels as k
        from mock_arrays import OnGpu
        from test_python_dlpack import Producer

        x = OnGpu([1, 2, 3, 4])
        array = Producer(np.zeros(4, "f"), device=2)
        array.tensor = x.__cuda_array_interface__["data"][0].to_bytes(8, "little") + array.tensor[8:]
        tiletest.interpret(k.scale, (1,), (array, array, 3.0))
        print(x.get())
    """
    assert python("main.py", main=main, env=mock_driver).stdout == "[ 3.  6.  9. 12.]\n"

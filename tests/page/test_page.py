"""--html, in a real browser. What the pages should show is worked out with NumPy."""

import json
import os
import re
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from kernel_builder import Kernel, save_arrays

MAP, LANES = ".heat canvas[tabindex]", ".lanes canvas"
HEAT = "cool", "warm", "hot"
RIGHT, PAGE_DOWN, ENTER = "\ue014", "\ue00f", "\ue007"


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def bits(value):
    return f"(0x{value.view(f'u{value.itemsize}'):0{2 * value.itemsize}X})"


def doubling(folder, x, tile=(16, 16), name="case.tile"):
    """Blocks take the last two axes, and loop over the first if there are three."""
    rows, columns = (-(-size // step) for size, step in zip(x.shape[-2:], tile, strict=True))
    k = Kernel(f"{rows},{columns}", x=x, out=np.zeros_like(x))
    for index in np.ndindex(x.shape[:-2]):
        shape = (1,) * len(index) + tile
        k.store("out", k.load("x", shape, *index, k.bx, k.by) * 2, *index, k.bx, k.by)
    return k.write(folder, name)


@pytest.fixture
def html(tiletest, tmp_path):
    def make(*words, status=1, **results):
        against = ["--against", save_arrays(tmp_path / "got", results)] if results else []
        tiletest(*words, *against, "--html", tmp_path / "page.html", status=status)
        return tmp_path / "page.html"

    return make


def launch_in(path):
    (document,) = re.findall(r'class="results">(.*?)</script>', path.read_text(), re.S)
    return json.loads(document)["launches"][0]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_an_edge_tile_is_drawn_where_it_is(page, html, tmp_path, scheme):
    x = normal(40, 48)
    out = x * 2
    out[32:, 32:] = np.nan
    case = doubling(tmp_path, x)
    page.open(html(case, out=out), scheme)
    left, top, right, bottom = page.spots(MAP, "buffer", *HEAT)
    corner = [left + (right - left) * 32 / 48, top + (bottom - top) * 32 / 40, right, bottom]
    assert page.spots(MAP, *HEAT) == pytest.approx(corner, abs=3)
    assert "tiles of 16 × 16" in page.one(".legend").text

    page.point(MAP, left + (right - left) * 40.5 // 48, top + (bottom - top) * 35.5 // 40)
    place, want, got = page.one("output").text.splitlines()
    assert place.startswith("out[35, 40]")
    assert np.float32(want.split()[1]) == x[35, 40] * 2
    assert want.endswith(bits(x[35, 40] * 2))
    assert got.split()[1:] == ["nan", bits(out[35, 40])]
    page.point(MAP, left + 2, top + 2)
    assert page.one("output").text.endswith(bits(x[0, 0] * 2))
    assert "store_view_tko" in page.one("mark").text
    assert page.one(".command").text == f"tiletest --against {tmp_path / 'got'} {case}"
    is_dark = "(20, 23, 28" in page.one("body").value_of_css_property("background-color")
    assert is_dark == (scheme == "dark")


def test_a_keyboard_reaches_every_error_in_every_slice(page, html, tmp_path):
    x = normal(3, 16, 32).astype(ml_dtypes.bfloat16)
    out = x * ml_dtypes.bfloat16(2)
    out[0, 1, 2], out[2, 5, 30] = 100, -np.inf
    page.open(html(doubling(tmp_path, x), out=out))

    def press(keys):
        page.one(MAP).send_keys(keys)
        return page.one("output").text

    assert re.match(r"out\[2, 5, 30\].*-inf \(0xFF80\)$", press("w"), re.S)
    assert re.match(r"out\[0, 1, 2\].* 100 \(0x42C8\)$", press("n"), re.S)
    assert page.one(".heat code").text == "out[0, :, :]"
    assert press(RIGHT + PAGE_DOWN).startswith("out[1, 1, 3]  is the same")
    assert page.spots(MAP, *HEAT) is None
    assert press("p++").startswith("out[0, 1, 2]")


COPY = """\
cuda_tile.module @kernels {{
  entry @copy(%x: tile<ptr<{0}>>, %out: tile<ptr<{0}>>) {{
    %i, %j, %k = get_tile_block_id : tile<i32>
    %a = make_tensor_view %x, shape = [{1}, {1}], strides = [{1}, 1] : {2}
    %b = make_tensor_view %out, shape = [{1}, {1}], strides = [{1}, 1] : {2}
    %from = make_partition_view %a : {3}
    %to = make_partition_view %b : {3}
    %tile, %t = load_view_tko weak %from[%i, %j] : {3}, tile<i32> -> tile<128x128x{0}>, token
    %u = store_view_tko weak %tile, %to[%i, %j] : tile<128x128x{0}>, {3}, tile<i32> -> token
    return
  }}
}}
"""


def copying(folder, element, size, lines):
    tensor = f"tensor_view<{size}x{size}x{element}, strides=[{size}, 1]>"
    module = COPY.format(element, size, tensor, f"partition_view<tile=(128x128), {tensor}>")
    lines = [f"launch grid={size // 128},{size // 128}", f"arg out = zeros[{size},{size}]", *lines]
    (folder / "copy.tile").write_text("".join(f"//! {line}\n" for line in lines) + module)
    return folder / "copy.tile"


def test_one_wrong_element_in_16_million_is_seen(page, html, tmp_path):
    expected = np.ones((4096, 4096), np.int8)
    expected[3001, 77] = -5
    np.save(tmp_path / "expected.npy", expected)
    lines = ["arg x = fill(1)[4096,4096]", 'expect out = "expected.npy"']
    path = html(copying(tmp_path, "i8", 4096, lines))
    assert path.stat().st_size < 5e6
    page.open(path)
    _, top, right, bottom = page.spots(MAP, "buffer")
    page.point(MAP, right - 5, top + 5)
    x0, y0, x1, y1 = page.spots(MAP, *HEAT)
    assert min(x1 - x0, y1 - y0) >= 3
    assert (y0 - top) / (bottom - top) == pytest.approx(3001 / 4096, abs=0.01)
    page.point(MAP, x1 + 1, y1)
    assert page.one("output").text.split("\n") == [
        "out[3001, 77]  6 times its allowance",
        "expected     -5 (0xFB)",
        "interpreter  1 (0x01)",
    ]
    assert "store_view_tko" in page.one("mark").text


def test_pooling_keeps_the_count_and_the_worst(html, tmp_path):
    expected = np.random.default_rng(0).choice(np.float32([1, 1.5]), (1024, 1024))
    expected[777, 333] = -50
    np.save(tmp_path / "expected.npy", expected)
    lines = ["arg x = fill(1)[1024,1024]", 'expect out = "expected.npy" atol=0.125']
    path = html(copying(tmp_path, "f32", 1024, lines))
    assert path.stat().st_size < 1e6
    layer = launch_in(path)["expectations"][0]["heat"]["failing"]
    _, down, across = layer["pool"]
    counts = (expected != 1).reshape(1024 // down, down, -1, across).sum((1, 3))
    assert layer["count"] == counts[counts > 0].tolist()
    assert sorted(set(layer["excess"])) == [4, 408]
    assert layer["index"][layer["excess"].index(408)] == 777 * 1024 + 333


@pytest.mark.parametrize(
    ("element", "dtype"),
    [
        ("f16", np.float16),
        ("f64", np.float64),
        ("f8E4M3FN", ml_dtypes.float8_e4m3fn),
        ("f8E5M2", ml_dtypes.float8_e5m2),
        ("f8E8M0FNU", ml_dtypes.float8_e8m0fnu),
        ("i64", np.int64),
    ],
)
def test_bits_are_read_as_numpy_reads_them(page, html, tmp_path, element, dtype):
    lines = ["arg x = fill(1)[128,128]", "expect out = fill(2)[128,128]"]
    path = html(copying(tmp_path, element, 128, lines))
    size = np.dtype(dtype).itemsize
    codes = np.random.default_rng(0).integers(0, 256, 2000 * size, np.uint8).view(f"u{size}")
    texts = page.open(path).browser.execute_script(
        "return arguments[1].map((hex) => decode(arguments[0], hex))",
        launch_in(path)["expectations"][0]["heat"]["format"],
        [f"{code:X}" for code in codes],
    )
    read = np.array([(int if element == "i64" else float)(text) for text in texts]).astype(dtype)
    wide = np.int64 if element == "i64" else np.float64
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(read.astype(wide), codes.view(dtype).astype(wide))


def test_the_first_op_to_diverge_is_marked(page, html, tmp_path):
    case = doubling(tmp_path, np.full((16, 16), 1e-40, np.float32))
    page.open(html(case, "--backend", "metal-emu", "--locate"))
    first, store = page.texts("mark")
    assert ("mulf" in first, "store_view_tko" in store) == (True, True)


def test_a_mismatch_with_a_reference_is_drawn(page, html, tmp_path):
    x = normal(32, 32)
    reference = x.astype(np.float64) * 2
    reference[20, 5] = 0.125
    folder = save_arrays(tmp_path / "reference", {"out": reference})
    page.open(html(doubling(tmp_path, x), "--reference", folder))
    place, ideal, given = page.one("output").text.splitlines()
    assert place.startswith("out[20, 5]")
    assert (ideal.split()[0], float(ideal.split()[1])) == ("ideal", float(x[20, 5]) * 2)
    assert given.split() == ["reference", "0.125", bits(np.float64(0.125))]
    assert "store_view_tko" in page.one("mark").text


def test_what_a_pass_changed_is_shown(page, html, tmp_path):
    case = doubling(tmp_path, normal(16, 16))
    page.open(html(case, "--pass", "sed s/mulf/addf/", "--locate"))
    removed, added = page.one(".changes").text.splitlines()
    assert (removed[0], "mulf" in removed, added[0], "addf" in added) == ("-", True, "+", True)
    assert any("addf" in text for text in page.texts("mark"))


# ---- Findings ----


def test_lanes_are_drawn_over_the_buffers_edge(page, html, tmp_path):
    k = Kernel(3, out=np.zeros(20, np.float32))
    k.scatter("out", k.iota(8) + k.bx * 8, 1)
    path = html(k.write(tmp_path))
    footprint = launch_in(path)["findings"][0]["footprint"]
    assert (footprint["strips"], footprint["focus"]) == ([[0, 16, 8, 1]], [0, 20, 1, 1])
    page.open(path)
    inside, outside = page.spots(LANES, "own"), page.spots(LANES, "outside")
    assert outside[0] == pytest.approx(inside[2], abs=4)
    assert outside[2] - outside[0] == pytest.approx(inside[2] - inside[0], abs=4)


def test_both_sides_of_a_race_are_drawn(page, html, tmp_path):
    k = Kernel(2, out=np.zeros(64, np.float32))

    def step(i, unused):
        k.scatter("out", k.iota(8) + i * 16 + k.bx * 22, k.iota(8).to("f32"))
        return [unused]

    k.loop(3, step, k.tile(0, "i32"))
    path = html(k.write(tmp_path), "--strict")
    (finding,) = launch_in(path)["findings"]
    assert finding["footprint"]["strips"] == [[0, 22, 8, 1]]
    assert finding["other"]["footprint"]["strips"] == [[0, 16, 8, 1]]
    own, other = page.open(path).spots(LANES, "own"), page.spots(LANES, "other")
    assert other[0] < own[0] < other[2] < own[2]
    assert all(block in page.one(".legend").text for block in ["(1,0,0)", "(0,0,0)"])


def test_a_warning_shows_the_load_that_hangs_over(html, tmp_path):
    k = Kernel(1, x=normal(3, 6), out=np.zeros((2, 4), np.float32))
    k.store("out", k.load("x", (2, 4), 1, 1), 0, 0)
    (finding,) = launch_in(html(k.write(tmp_path), status=0))["findings"]
    assert finding["other"]["footprint"]["strips"] == [[2, 4, 2, 1], [2, 6, 2, 0], [3, 4, 4, 0]]


# ---- The summary ----


def test_failures_come_first_and_a_filter_narrows(page, html, tmp_path):
    good = doubling(tmp_path, normal(16, 16), name="a.tile")
    (tmp_path / "b.tile").write_text("not Tile IR")
    (tmp_path / "c.tile").write_text(good.read_text() + "//! expect out = zeros[16,16]\n")
    page.open(html(tmp_path, status=2))

    def listed():
        return [re.search(r"(\w)\.tile", text)[1] for text in page.texts(".launch > summary")]

    assert listed() == ["c", "b", "a"]
    assert page.one("#totals").text == "1 failed, 1 invalid, 1 passed"
    page.one("body").send_keys("/")
    page.browser.switch_to.active_element.send_keys("B.TILE invalid")
    assert listed() == ["b"]
    page.one(".launch:not([hidden]) > summary").send_keys(ENTER)
    assert "not Tile IR" in page.one(".launch:not([hidden]) pre").text


HOSTILE = "</script><script>document.title='run'</script><!--<img src=x>"


def test_names_and_source_stay_text(page, html, tmp_path):
    x = normal(16, 16)
    case = doubling(tmp_path, x, name="<img src=x>.tile")
    text = case.read_text().replace("@kernel(", f'@"{HOSTILE}"(')
    case.write_text(re.sub("(store_view.*)", rf"\1 // {HOSTILE}", text))
    page.open(html(case, out=x))
    assert HOSTILE in page.one(".launch > summary").text
    assert HOSTILE in page.one("mark").get_property("textContent")
    assert page.browser.title == "tiletest"
    assert page.browser.execute_script(
        "return [document.images.length, document.scripts.length]"
    ) == [0, 2]


def test_the_page_goes_to_the_standard_output(tiletest, tmp_path):
    case = doubling(tmp_path, normal(16, 16))
    assert tiletest(case, "--html", "-").stdout.startswith("<!doctype html>")
    tiletest(case, "--html", "-", "--json", "-", status=2)
    tiletest(case, "--html", tmp_path / "x.npy", status=2)


# ---- From Python ----

SUITE = f"""\
import cuda.tile as ct, numpy as np, pathlib, pytest, tiletest

@ct.kernel
def copy(x, out):
    ct.store(out, (ct.bid(0),), ct.load(x, (ct.bid(0),), (4,)))  # {HOSTILE}

@pytest.mark.parametrize("blocks", [2, 3], ids=["good", "<b>"])
def test_copy(blocks):
    ct.launch(0, (blocks,), copy, (np.ones(8, "f"), np.zeros(8, "f")))

def notebook():
    try:
        tiletest.interpret(copy, (3,), (np.ones(8, "f"), np.zeros(8, "f")))
    except tiletest.FindingError as error:
        pathlib.Path("cell.html").write_text("<link rel=icon href=data:,>" + error.report._repr_html_(), "utf-8")
"""


@pytest.fixture
def python(root, build, sanitized, tmp_path):
    pytest.importorskip("cuda.tile")
    if sanitized:
        pytest.skip("Python cannot load a sanitized library")
    (tmp_path / "test_it.py").write_text(SUITE)
    search = {"PYTHONPATH": str(root / "harness/python"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    environment = {**os.environ, **search, "TILETEST_BUILD": str(build), "TILETEST_OPTIONS": ""}

    def run(*words, status):
        command = [sys.executable, *words]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == status, done.stdout + done.stderr

    return run


@pytest.mark.parametrize("workers", ["0", "1"])
def test_pytest_writes_one_page(page, python, tmp_path, workers):
    words = ["-m", "pytest", "-p", "tiletest.pytest_plugin", "-p", "xdist.plugin", "-n", workers]
    python(*words, "--tiletest-html", "out/page.html", status=1)
    page.open(tmp_path / "out/page.html")
    failed, passed = page.texts(".launch > summary")
    assert ("test_copy[<b>]" in failed, "test_copy[good]" in passed) == (True, True)
    assert HOSTILE in page.one("mark").get_property("textContent")
    assert page.one(".command").text == "pytest --tiletest 'test_it.py::test_copy[<b>]'"


def test_pytest_keeps_a_test_that_is_named_as_the_page(python, tmp_path):
    python(
        "-m", "pytest", "-p", "tiletest.pytest_plugin", "--tiletest-html", "test_it.py", status=4
    )
    assert (tmp_path / "test_it.py").read_text() == SUITE


def test_a_report_shows_itself_in_a_notebook(page, python, tmp_path):
    python("-c", "import test_it; test_it.notebook()", status=0)
    page.open(tmp_path / "cell.html").browser.switch_to.frame(page.one("iframe"))
    assert "out-of-bounds" in page.one("h2").text
    assert page.one(LANES).is_displayed()

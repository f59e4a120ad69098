"""Findings that depend on where a value goes, each beside correct kernels that look like it."""

import pytest
from scalar_kernels import F32, I32, atomic, case, less, load, op, store, view


@pytest.fixture
def run(launches, tmp_path):
    def findings(text, *options):
        (tmp_path / "k.tile").write_text(text)
        (result,) = launches(tmp_path / "k.tile", *options, status=None)
        assert result["status"] in (0, 1), result
        return result["findings"]

    return findings


def kinds(findings):
    return [f"{finding['severity']} {finding['kind']}" for finding in findings]


def ops(finding):
    return [end["site"]["op"] for end in (finding, finding["other"]) if end]


# ---- Indices that wrap ----

BIG = {"x": "iota[8]", "out": "zeros[8]", "n": 2**30, "m": 4}


def test_a_product_that_wraps_into_the_buffer_is_an_overflow(run):
    text = case(BIG, [op("i", "muli", "n", "m"), load("v", "x", "i"), store("s", "out", "c0", "v")])
    (finding,) = run(text)
    assert (kinds([finding]), ops(finding)) == (["warning overflow"], ["muli", "load_ptr_tko"])
    assert "1073741824 * 4 is 4294967296, which wraps to 0" in finding["message"]
    assert kinds(run(text, "--strict")) == ["error overflow"]


def test_a_wrap_that_leaves_the_buffer_ends_the_launch_as_an_overflow(run):
    (finding,) = run(case(BIG, [op("i", "muli", "n", "c2"), store("s", "out", "i", "c1")]))
    assert (kinds([finding]), ops(finding)[0]) == (["error overflow"], "muli")
    assert "element -2147483648 is out of bounds for `out`" in finding["other"]["message"]


def test_a_bound_that_wraps_is_an_overflow(run):
    body = [op("size", "muli", "n", "m"), less("inside", "b", "size")]
    (finding,) = run(case(BIG, [*body, store("s", "out", "b", "c1", "inside")], grid=2))
    assert (finding["kind"], ops(finding)[0]) == ("overflow", "muli")


def test_a_product_that_only_a_mask_takes_is_an_overflow(run):
    body = [op("start", "muli", "b", "n"), less("inside", "start", "m")]
    text = case({**BIG, "n": 3 * 2**28}, [*body, store("s", "out", "b", "c1", "inside")], grid=4)
    assert kinds(run(text)) == ["warning overflow"]


@pytest.mark.parametrize("options", [[], ["--addresses-only"]])
def test_a_known_wrap_hides_no_other(run, options):
    body = [op("row", "muli", "n", "m") + " // tiletest: ignore overflow"]
    body += [op("column", "shli", "n", "m"), op("i", "addi", "row", "column")]
    (finding,) = run(case(BIG, [*body, store("s", "out", "i", "c1")]), *options)
    assert ops(finding)[0] == "shli"


def test_a_trip_count_that_wraps_is_an_overflow(run):
    body = [op("size", "muli", "n", "m"), f"for %j in (%c0 to %size, step %c1) : {I32} {{ }}"]
    (finding,) = run(case(BIG, body))
    assert ops(finding) == ["muli", "for"]


def test_a_wrap_is_followed_round_a_loop(run):
    loop = [
        f"%i = for %j in (%c0 to %c4, step %c1) : {I32} iter_values(%sum = %c0) -> ({I32}) {{",
        op("next", "addi", "sum", "n"),
        f"continue %next : {I32} }}",
    ]
    (finding,) = run(case(BIG, [*loop, store("s", "out", "i", "c1")]))
    assert (finding["kind"], ops(finding)[0]) == ("overflow", "addi")


@pytest.mark.parametrize(
    "cut",
    [
        op("i", "andi", "h", "c3"),
        op("i", "remi", "h", "c4", "unsigned"),
        "\n".join(
            [
                op("q", "divi", "h", "c1", "signed"),
                op("p", "muli", "q", "c1"),
                op("i", "subi", "h", "p"),
            ]
        ),
    ],
)
def test_a_hash_may_wrap(run, cut):
    body = [op("h", "muli", "n", "n"), cut, store("s", "out", "i", "h")]
    assert run(case({**BIG, "n": 1103515245}, body), "--strict") == []


def test_a_random_number_may_wrap_and_switch_a_store(run):
    body = [op("h", "muli", "b", "n"), op("r", "addi", "h", "n"), less("keep", "r", "m")]
    text = case({**BIG, "n": 1103515245}, [*body, store("s", "out", "b", "r", "keep")], grid=8)
    assert run(text, "--strict") == []


def test_a_wrapped_address_may_be_masked_off(run):
    body = [op("i", "muli", "b", "n"), less("first", "b", "c1")]
    assert run(case(BIG, [*body, store("s", "out", "i", "c1", "first")], grid=8), "--strict") == []


def test_a_wrapped_value_is_still_compared(launches, tmp_path):
    body = [op("i", "muli", "n", "m"), store("s", "out", "i", "c3")]
    (tmp_path / "k.tile").write_text(case(BIG, body))
    (tmp_path / "other.tile").write_text(case(BIG, [store("s", "out", "c0", "c2")]))
    launches(tmp_path / "k.tile", "--with", tmp_path / "other.tile", status=1)


# ---- Races that are none ----

SAME = {"x": "iota[8]", "out": "&x"}


def test_a_store_of_what_was_loaded_is_no_race(run):
    body = [load("v", "x", "b"), op("w", "addi", "v", "v"), store("s", "out", "b", "w")]
    assert run(case(SAME, body, grid=4), "--strict") == []


def test_a_store_may_need_the_load_for_its_mask_or_its_branch(run):
    start = [load("v", "x", "b"), less("low", "v", "c2")]
    masked = [store("s", "out", "b", "c4", "low")]
    guarded = ["if %low {", store("s", "out", "b", "c4"), "}"]
    for rest in masked, guarded:
        assert run(case(SAME, start + rest, grid=4), "--strict") == []


def test_a_store_that_does_not_need_the_load_is_a_race(run):
    body = [load("v", "x", "c0"), store("s", "out", "c0", "c4"), store("t", "out", "c1", "v")]
    assert kinds(run(case(SAME, body), "--strict")) == ["error race"]


def test_a_store_of_the_next_iterations_load_is_a_race(run):
    body = [f"for %j in (%c1 to %c4, step %c1) : {I32} {{", load("v", "x", "j")]
    body += [op("k", "subi", "j", "c1"), store("s", "out", "k", "v"), "}"]
    assert kinds(run(case(SAME, body), "--strict")) == ["error race"]


def test_stores_of_the_same_bits_are_a_warning(run):
    (finding,) = run(case(SAME, [store("s", "out", "c0", "c4")], grid=50), "--strict")
    assert (kinds([finding]), finding["count"]) == (["warning same-value-store"], 49)


def test_a_block_may_read_back_the_same_bits(run):
    body = [store("s", "out", "c0", "c4"), load("v", "x", "c0", after="s")]
    assert kinds(run(case(SAME, body, grid=3), "--strict")) == ["warning same-value-store"]


def test_the_same_bits_do_not_hide_a_later_race(run):
    body = [store("s", "out", "c0", "c4"), less("late", "c0", "b")]
    body += [store("t", "out", "c0", "c2", "late", after="s")]
    found = run(case(SAME, body, grid=2), "--strict")
    assert kinds(found) == ["warning same-value-store", "error race"]


@pytest.mark.parametrize("first", [[], [store("early", "out", "c0", "c2", "first")]])
def test_the_same_bits_do_not_hide_a_read_of_other_bits(run, first):
    """Block 0 reads the flag, and then every block resets it."""
    body = [less("first", "b", "c1"), *first]
    body += [load("v", "x", "c0", "first", after="early" if first else None)]
    body += [store("s", "out", "c0", "c4", after="v")]
    assert kinds(run(case(SAME, body, grid=2), "--strict")) == ["error race"]


def test_blocks_may_store_and_read_the_same_bits_twice(run):
    body = [store("s", "out", "c0", "c4"), load("v", "x", "c0", after="s")]
    body += [store("t", "out", "c0", "c4", after="v")]
    assert set(kinds(run(case(SAME, body, grid=3), "--strict"))) == {"warning same-value-store"}


def test_a_long_history_of_races_hides_no_other(run):
    """The first block stores, the last loads, and all between add."""
    body = [
        less("first", "b", "c1"),
        less("last", "n", "b"),
        store("s", "out", "c0", "c4", "first"),
    ]
    body += ["%middle = cmpi equal %first, %last, unsigned : tile<i1> -> tile<i1>"]
    body += [
        "if %middle {",
        atomic("a", "out", "c0", "add", "c1"),
        "}",
        load("v", "x", "c0", "last"),
    ]
    found = run(case({**SAME, "n": 198}, body, grid=200), "--warn", "race")
    assert ["load_ptr_tko", "store_ptr_tko"] in map(ops, found)


def test_storing_what_memory_held_at_the_start_still_races_with_a_read(run):
    body = [less("first", "b", "c1"), less("second", "c0", "b"), load("v", "x", "c4", "first")]
    text = case(SAME, [*body, store("s", "out", "c4", "c4", "second")], grid=2)
    assert kinds(run(text, "--strict")) == ["error race"]


# ---- Unwritten memory ----

EMPTY = {"x": "empty[4]", "out": "zeros[4]", "n": 0}


@pytest.mark.parametrize(("n", "expected"), [(0, []), (1, ["error uninitialised"])])
def test_an_unwritten_element_matters_only_if_it_is_used(run, n, expected):
    body = [load("v", "x", "c2"), less("use", "c0", "n")]
    body += [f"%w = select %use, %v, %c0 : tile<i1>, {I32}", store("s", "out", "c0", "w")]
    found = run(case({**EMPTY, "n": n}, body), "--strict")
    assert kinds(found) == expected
    for finding in found:
        assert finding["message"] == "element 2 of `x` is read before anything wrote it"
        assert (finding["buffer"], ops(finding)) == ("x", ["load_ptr_tko", "store_ptr_tko"])


@pytest.mark.parametrize(("mode", "expected"), [("xchg", []), ("add", ["error uninitialised"])])
def test_only_an_exchange_needs_no_old_value(run, mode, expected):
    assert kinds(run(case(EMPTY, [atomic("v", "x", "c0", mode, "c1")]), "--strict")) == expected


# ---- NaN ----


def nan_case(values, body):
    start = [load("p", "f", "c0"), load("q", "f", "c1")]
    return case({"f": values, "f_out": "zeros[1]"}, [*start, *body, store("s", "f_out", "c0", "r")])


def test_a_nan_from_infinities_is_new(run):
    (finding,) = run(nan_case("[-inf, -inf]", [op("r", "subf", "p", "q")]), "--stop-at-nan")
    assert finding["message"] == "subf makes nan from -inf and -inf"
    assert (kinds([finding]), ops(finding)) == (["error nan"], ["subf", "store_ptr_tko"])


@pytest.mark.parametrize(
    "rest",
    [
        [op("r", "maxf", "d", "p")],
        [
            f"%bad = cmpf not_equal unordered %d, %d : {F32} -> tile<i1>",
            f"%r = select %bad, %p, %d : tile<i1>, {F32}",
        ],
    ],
)
def test_a_nan_that_is_dealt_with_is_none(run, rest):
    assert run(nan_case("[0, 0]", [op("d", "divf", "p", "q"), *rest]), "--stop-at-nan") == []


@pytest.mark.parametrize(
    ("values", "made"), [("[3e38, 3e38]", "inf"), ("[inf, -inf]", "nan"), ("[inf, 1]", None)]
)
def test_an_atomic_sum_may_make_one(run, values, made):
    body = [load("p", "f", "c0"), atomic("old", "f", "c1", "addf", "p")]
    found = run(case({"f": values}, body), "--stop-at-nan")
    assert [finding["message"].split(" in ")[1] for finding in found] == (
        [f"element 1 of `f` makes {made}"] if made else []
    )


def test_a_nan_that_decides_a_branch_is_found(run):
    body = [op("d", "divf", "p", "q"), f"%low = cmpf less_than ordered %d, %p : {F32} -> tile<i1>"]
    body += [f"%r = if %low -> ({F32}) {{ yield %p : {F32} }} else {{ yield %q : {F32} }}"]
    (finding,) = run(nan_case("[0, 0]", body), "--stop-at-nan")
    assert ops(finding) == ["divf", "if"]


def test_a_trace_shows_a_nan_that_is_followed(tiletest, tmp_path):
    body = [op("d", "divf", "p", "q"), op("e", "addf", "d", "p"), op("r", "maxf", "e", "p")]
    (tmp_path / "k.tile").write_text(nan_case("[0, 0]", body))
    trace = tiletest(tmp_path / "k.tile", "--stop-at-nan", "--trace").stdout
    assert "nan" in trace.split("addf", 1)[1].split("maxf")[0]


def test_a_trace_ends_where_the_nan_that_matters_arises(tiletest, tmp_path):
    body = [op("unused", "divf", "p", "q"), op("d", "remf", "p", "q"), op("r", "addf", "d", "p")]
    (tmp_path / "k.tile").write_text(nan_case("[0, 0]", body))
    trace = tiletest(tmp_path / "k.tile", "--stop-at-nan", "--trace", status=1).stdout
    assert "remf makes nan" in trace
    assert "addf" not in trace


# ---- Hoisted loads ----


def hoisted(blocks_that_use, guarded=True):
    (x, tiles), (out, _) = view("xs", "x", 8), view("outs", "out", 8)
    body = [x, out, f"%v, %t = load_view_tko weak %xs[%b] : {tiles}, {I32} -> tile<4xi32>, token"]
    use = f"%u = store_view_tko weak %v, %outs[%c0] : tile<4xi32>, {tiles}, {I32} -> token"
    body += [less("go", "b", "n"), f"if %go {{ {use} }}"] if guarded else []
    return case({"x": "iota[8]", "out": "zeros[8]", "n": blocks_that_use}, body, grid=3)


def test_a_load_above_its_guard_is_a_fault_only_if_it_is_used(run):
    assert run(hoisted(1), "--strict") == []
    (finding,) = run(hoisted(3))
    assert (finding["kind"], ops(finding)) == ("out-of-bounds", ["load_view_tko"])
    assert finding["block"] == [2, 0, 0]


def test_a_load_that_has_no_guard_is_out_of_bounds(run):
    assert kinds(run(hoisted(0, guarded=False))) == ["error out-of-bounds"]


@pytest.mark.parametrize(
    ("trips", "expected"), [(0, "warning hoisted-load"), (1, "error out-of-bounds")]
)
def test_a_pointer_load_above_a_loop(run, trips, expected):
    body = [load("v", "x", "c4"), f"for %j in (%c0 to %n, step %c1) : {I32} {{"]
    body += [store("s", "out", "j", "v"), "}"]
    text = case({"x": "iota[4]", "out": "zeros[4]", "n": trips}, body)
    assert kinds(run(text, "--strict")) == [expected]


@pytest.mark.parametrize(
    ("uses", "expected"),
    [([0, 1, 0], []), ([1, 0, 0], ["error race"]), ([0, 0, 1], ["error race"])],
)
def test_a_load_above_its_guard_races_only_if_it_is_used(run, uses, expected):
    """Block 1 writes the cell, which each block has loaded, and some use."""
    body = [load("trips", "uses", "b"), load("v", "x", "c0")]
    body += [f"for %j in (%c0 to %trips, step %c1) : {I32} {{", store("s", "out", "b", "v"), "}"]
    body += [f"%mine = cmpi equal %b, %c1, signed : {I32} -> tile<i1>"]
    body += [store("t", "x", "c0", "c4", "mine", after="v")]
    text = case({"x": "[7]", "out": "zeros[3]", "uses": uses}, body, grid=3)
    assert kinds(run(text, "--strict")) == expected


# ---- Grids ----


@pytest.mark.parametrize(
    ("grid", "limit"),
    [("1,65535", None), ("65536", None), ("1,65536", 65535), ("1,1,65536", 65535)],
)
def test_a_grid_past_cudas_limits(run, grid, limit):
    found = run(case({}, [], grid=grid))
    assert kinds(found) == (["warning grid-limit"] if limit else [])
    assert all(f"at most {limit}" in finding["message"] for finding in found)


def test_tile_ir_has_a_lower_limit_along_x(run):
    found = run(case({"out": "zeros[4]"}, [store("s", "out", "b", "b")], grid=2**24), "--strict")
    assert kinds(found) == ["error grid-limit", "error out-of-bounds"]
    assert found[0]["message"].endswith("at most 16777215")


# ---- --addresses-only ----

ONLY = "--addresses-only", "--max-memory", "16M"
HUGE = "random[25000000000]"


def test_a_launch_of_100_gb_needs_no_memory(run):
    body = [op("i", "muli", "b", "n"), load("v", "f", "i"), store("s", "f_out", "i", "v")]
    arguments = {"f": HUGE, "f_out": "empty[25000000000]", "n": 2**20}
    assert run(case(arguments, body, grid=2048), *ONLY) == []
    finding = run(case(arguments, body, grid=2049), *ONLY)[-1]
    assert (kinds([finding]), finding["block"]) == (["error overflow"], [2048, 0, 0])


@pytest.mark.parametrize(("last", "expected"), [(9, []), (10, ["error out-of-bounds"])])
def test_indices_in_memory_stay_real(run, last, expected):
    body = [load("i", "table", "b"), load("v", "f", "i"), load("w", "data", "b")]
    body += [store("s", "data", "b", "w")]
    arguments = {"table": f"[0, {last}]", "f": "random[10]", "data": HUGE}
    assert kinds(run(case(arguments, body, grid=2), *ONLY)) == expected


def test_a_counter_that_hands_out_work_stays_real(run):
    body = [atomic("i", "next", "c0", "add", "c1"), load("v", "f", "i")]
    arguments = {"next": "[0]", "f": "random[4]"}
    assert run(case(arguments, body, grid=4), *ONLY) == []
    assert kinds(run(case(arguments, body, grid=5), *ONLY)) == ["error out-of-bounds"]


FROM_DATA = [load("v", "f", "c0"), f"%i = ftoi %v signed : {F32} -> {I32}"]
DATA = {"f": HUGE, "out": "zeros[4]", "n": 0}


def test_an_address_that_comes_from_floats_is_undecided(run):
    (finding,) = run(case(DATA, [*FROM_DATA, store("s", "out", "i", "c1")]), *ONLY)
    assert (kinds([finding]), finding["buffer"]) == (["warning undecided"], "out")
    assert ops(finding) == ["store_ptr_tko", "load_ptr_tko"]


def test_an_unknown_value_stays_unknown_in_memory(run):
    body = [*FROM_DATA, store("s", "out", "c1", "i"), load("j", "out", "n", after="s")]
    body += [load("w", "f", "j")]
    assert run(case(DATA, body), *ONLY) == []
    assert kinds(run(case({**DATA, "n": 1}, body), *ONLY)) == ["warning undecided"]


@pytest.mark.parametrize(("n", "expected"), [(3, []), (4, ["warning undecided"])])
def test_an_unknown_mask_matters_only_outside_the_buffer(run, n, expected):
    body = [*FROM_DATA, less("on", "i", "c1"), store("s", "out", "n", "c1", "on")]
    assert kinds(run(case({**DATA, "n": n}, body), *ONLY)) == expected


def test_checking_goes_on_after_an_unknown_branch(run):
    body = [*FROM_DATA, less("on", "i", "c1"), "if %on {", store("s", "out", "c0", "c1"), "}"]
    found = run(case(DATA, [*body, store("t", "out", "c4", "c1")]), *ONLY)
    assert kinds(found) == ["warning undecided", "error out-of-bounds"]


def test_all_that_follows_an_unknown_return_is_undecided(run):
    body = [*FROM_DATA, less("on", "i", "c1"), "if %on { return }", store("t", "out", "c4", "c1")]
    assert kinds(run(case(DATA, body), *ONLY)) == ["warning undecided"]


@pytest.mark.parametrize(
    ("trips", "expected"),
    [("c0", "warning hoisted-load"), ("c1", "error out-of-bounds"), ("i", "warning undecided")],
)
def test_a_load_above_a_loop_that_only_computes(run, trips, expected):
    body = [*FROM_DATA, load("q", "f_small", "c4")]
    body += [f"for %j in (%c0 to %{trips}, step %c1) : {I32} {{", op("w", "addf", "q", "q"), "}"]
    assert kinds(run(case({**DATA, "f_small": "zeros[4]"}, body), *ONLY))[0] == expected


def test_an_assert_about_an_index_is_checked(run):
    body = [less("small", "b", "c2"), 'assert %small, "too far" : tile<i1>']
    assert run(case(DATA, body, grid=2), *ONLY) == []
    assert kinds(run(case(DATA, body, grid=3), *ONLY)) == ["error assert"]


def test_the_index_of_a_slice_is_checked(tiletest, root):
    tiletest(root / "corpus/faults/out_of_bounds_extract.tile", *ONLY)


def test_the_corpus_has_the_same_bounds_without_its_data(launches, root):
    folders = [root / "corpus" / name for name in ("kernels", "edges", "ops")]
    for result in launches(*folders, "--addresses-only"):
        assert result["addresses_only"]
        assert {finding["severity"] for finding in result["findings"]} <= {"warning"}


@pytest.mark.parametrize("option", ["--diff", "--trace", "--stop-at-nan", "--ideal", "--precision"])
def test_what_needs_data_is_refused(tiletest, root, option):
    refusal = tiletest(root / "corpus/softmax.tile", "--addresses-only", option, status=2)
    assert "--addresses-only has no" in refusal.output

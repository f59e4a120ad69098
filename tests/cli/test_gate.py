"""--error, --warn and --ignore, comments, baselines and annotations."""

import pytest
from small_cases import ENDLESS, PASSING, WARNING, write

# Every block stores an unspecified value to its own element, and then its number to element 0.
TWO_FAULTS = """\
//! launch grid=2
//! arg x = [1, 2]
//! arg out = zeros[2]
//! arg last = zeros[1]
cuda_tile.module @kernels {
  entry @two(%x: tile<ptr<f32>>, %out: tile<ptr<f32>>, %last: tile<ptr<i32>>) {
    %i, %j, %k = get_tile_block_id : tile<i32>
    %no = constant <i1: false> : tile<i1>
    %a, %t = load_ptr_tko weak %x, %no : tile<ptr<f32>>, tile<i1> -> tile<f32>, token
    %to = offset %out, %i : tile<ptr<f32>>, tile<i32> -> tile<ptr<f32>>
    %u = store_ptr_tko weak %to, %a : tile<ptr<f32>>, tile<f32> -> token
    %v = store_ptr_tko weak %last, %i : tile<ptr<i32>>, tile<i32> -> token
    return
  }
}
"""
LOAD, STORE, RACE = 9, 11, 12
ONE_FAULT = TWO_FAULTS.replace(TWO_FAULTS.splitlines(True)[RACE - 1], "")
PADDING = ("unspecified-value", "error")


@pytest.fixture
def found(launches, tmp_path):
    """The kind and severity of each finding. The status must be 1 just if one is an error."""

    def run(text, *options, env=None):
        case = write(tmp_path, {"k.tile": text})
        (result,) = launches(case, *options, status=None, cwd=tmp_path, env=env)
        pairs = [(finding["kind"], finding["severity"]) for finding in result["findings"]]
        assert result["status"] == any(severity == "error" for _, severity in pairs)
        return pairs

    return run


def commented(text, line, comment):
    lines = text.splitlines()
    lines[line - 1] += f" // {comment}"
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("options", "severity"),
    [
        ("", "warning"),
        ("--error unspecified-value", "error"),
        ("--error all", "error"),
        ("--error overflow", "warning"),
        ("--strict --warn overflow,unspecified-value", "warning"),
        ("--strict --ignore unspecified-value", None),
        ("--ignore all --error unspecified-value", "error"),
        ("--error unspecified-value --ignore all", None),
        (f"--ignore unspecified-value@k.tile:{STORE} --error all", None),
        (f"--ignore unspecified-value@k.tile:{LOAD}", None),
        (f"--ignore unspecified-value@./k.tile:{LOAD}", None),
        (f"--ignore unspecified-value@k.tile:{LOAD + 1}", "warning"),
        (f"--ignore unspecified-value@.tile:{LOAD}", "warning"),
        ("--error all@two --ignore all", "error"),
        ("--error all@k.tile", "error"),
        ("--error all@three", "warning"),
    ],
)
def test_the_narrowest_and_then_the_last_rule_prevails(found, options, severity):
    assert found(ONE_FAULT, *options.split()) == [("unspecified-value", severity)] * bool(severity)


def test_rules_of_the_environment_the_case_and_the_caller_add_up(found):
    case = "//! options --warn unspecified-value\n" + TWO_FAULTS
    env = {"TILETEST_OPTIONS": "--strict --ignore unspecified-value --warn race"}
    assert found(case, env=env) == [("unspecified-value", "warning"), ("race", "warning")]
    assert found(case, "--ignore", "unspecified-value", env=env) == [("race", "warning")]


def test_naming_a_kind_turns_its_search_on_and_no_more(found):
    assert found(TWO_FAULTS, "--error", "race") == [
        ("unspecified-value", "warning"),
        ("race", "error"),
    ]
    assert found(TWO_FAULTS, "--warn", "uninitialised") == [("unspecified-value", "warning")]
    assert found(TWO_FAULTS, "--warn", "all") == [("unspecified-value", "warning")]


@pytest.mark.parametrize(
    ("line", "comment", "severity"),
    [
        (LOAD, "tiletest: ignore unspecified-value", None),
        (STORE, "tiletest: warn race, unspecified-value (nothing reads it)", "warning"),
        (STORE, "tiletest: ignore race since unspecified-value is another matter", "error"),
        (STORE, "tiletest: unspecified-value", "error"),
        (STORE, "tiletest: ignore race, all blocks write the same", "error"),
        (STORE, "tiletest: ignore race, unspecified-value is impossible", "error"),
        (STORE, "tiletest: ignore all but races", "error"),
        (STORE, "tiletest: error unspecified-value, ignore unspecified-value", "error"),
        (STORE, "tiletest: warn unspecified-value since nothing reads it", "warning"),
        (STORE - 1, "tiletest: ignore all", "error"),
        (STORE - 1, "\n    // tiletest: ignore all", None),
    ],
)
def test_a_comment_holds_for_its_line(found, line, comment, severity):
    findings = found(commented(ONE_FAULT, line, comment), "--strict")
    assert findings == [("unspecified-value", severity)] * bool(severity)


@pytest.mark.parametrize("words", ["error ovreflow", "eror overflow", "error race, ovreflow"])
def test_a_misspelt_comment_is_pointed_out(tiletest, tmp_path, words):
    case = write(tmp_path, {"k.tile": commented(ONE_FAULT, LOAD, f"tiletest: {words}")})
    assert f"k.tile:{LOAD} is misspelt" in tiletest(case).stdout


@pytest.mark.parametrize("rule", ["rase", "", "race,", "race@", "race@k.py:0", "race@k.py:x"])
def test_a_bad_rule_is_refused(tiletest, tmp_path, rule):
    result = tiletest(write(tmp_path, {"k.tile": PASSING}), f"--ignore={rule}", status=2)
    assert "--ignore" in result.stderr
    assert ("did you mean race?" in result.stderr) == (rule == "rase")


def test_the_command_that_repeats_a_launch_has_its_rules_in_order(tiletest, tmp_path):
    write(tmp_path, {"k.tile": WARNING})
    rules = ["--ignore", "all", "--error", "unspecified-value", "--warn", "overflow"]
    assert " ".join(rules) in tiletest(tmp_path, *rules, status=1).stdout


def test_keep_going_shows_every_error(found):
    assert found(TWO_FAULTS, "--strict") == [PADDING]
    assert found(TWO_FAULTS, "--strict", "--keep-going") == [PADDING, ("race", "error")]
    assert found(TWO_FAULTS, "--strict", "--keep-going", "--warn", "race") == [
        ("race", "warning"),
        PADDING,
    ]


def test_a_fault_that_nothing_can_follow_says_so(tiletest, tmp_path):
    case = write(tmp_path, {"k.tile": ENDLESS})
    for options in ["--ignore", "hang"], ["--write-baseline", tmp_path / "known"]:
        result = tiletest(case, "--timeout", 0.01, *options, status=1)
        assert "cannot go on past this" in result.stdout
    assert "cannot go on" not in tiletest(case, "--timeout", 0.01, status=1).stdout


# ---- Baselines ----

KNOWN = ("unspecified-value", "known")
GATE = "--strict", "--baseline", "known"


@pytest.fixture
def baseline(found, tmp_path):
    assert found(ONE_FAULT, "--strict", "--write-baseline", "known") == [KNOWN]
    return tmp_path / "known"


def test_a_baseline_outlasts_edits_that_move_lines(found, baseline):
    moved = ONE_FAULT.replace("    %no", "\n\n    %one = constant <i32: 1> : tile<i32>\n    %no")
    moved = moved.replace("    %u = store_ptr_tko weak", "        %u =  store_ptr_tko  weak", 1)
    assert found(commented(moved, LOAD + 3, "a remark"), *GATE) == [KNOWN]
    assert "k.tile  two  unspecified-value  %u = store_ptr_tko" in baseline.read_text()


def test_fingerprints_stay_as_they_were_released(baseline):
    assert baseline.read_text().splitlines()[1].split()[0] == "ed74d116be9414d2"


def test_a_known_finding_hides_no_new_one(found, baseline):
    assert found(TWO_FAULTS, *GATE) == [KNOWN, ("race", "error")]
    assert found(ONE_FAULT.replace("@two", "@three"), *GATE) == [PADDING]
    store = TWO_FAULTS.splitlines(True)[STORE - 1].replace("%u = ", "%w = ")
    again = ONE_FAULT.replace("    return", store + "    return")
    assert found(again, *GATE, "--ignore", "race,same-value-store") == [KNOWN, PADDING]


def test_a_file_may_move_but_its_copy_has_findings_of_its_own(tiletest, tmp_path):
    write(tmp_path, {"repo/a/k.tile": ONE_FAULT})
    known = tmp_path / "repo/ci/known"
    tiletest(tmp_path / "repo/a", "--write-baseline", known)
    assert "  ../a/k.tile  two  " in known.read_text()
    repo = (tmp_path / "repo").rename(tmp_path / "clone")
    write(repo, {"b/k.tile": ONE_FAULT})
    options = "--strict", "--baseline", "ci/known"
    tiletest("a", *options, cwd=repo)
    tiletest("b", *options, cwd=repo, status=1)
    (repo / "a/k.tile").unlink()
    tiletest("b", *options, cwd=repo)


def test_a_baseline_is_added_to_only_if_it_is_also_read(found, baseline):
    other = TWO_FAULTS.replace("@two", "@three")
    found(other, *GATE, "--write-baseline", "known")
    assert len(baseline.read_text().splitlines()) == 1 + 3
    found(other, "--strict", "--write-baseline", "known", "--ignore", "race")
    assert len(baseline.read_text().splitlines()) == 1 + 1


def test_known_findings_are_counted_and_shown_on_request(tiletest, baseline, tmp_path):
    output = tiletest(".", *GATE, cwd=tmp_path).stdout
    assert "1 passed, 1 known finding\n" in output
    assert "unspecified" not in output
    assert "known: unspecified-value" in tiletest(".", "-v", *GATE, cwd=tmp_path).stdout


def test_a_baseline_takes_no_error_that_a_case_expects(tiletest, root, tmp_path):
    tiletest(root / "corpus/faults/assert.tile", "--write-baseline", tmp_path / "known")
    assert (tmp_path / "known").read_text().count("\n") == 1


def test_a_missing_or_damaged_baseline_is_refused(tiletest, baseline, tmp_path):
    assert "--write-baseline" in tiletest(tmp_path, "--baseline", tmp_path / "no", status=2).stderr
    baseline.write_text(baseline.read_text() + "<<<<<<< HEAD\n")
    assert "known:3:1: error" in tiletest(tmp_path, "--baseline", baseline, status=2).stderr


def test_no_file_is_lost_to_a_baseline(tiletest, baseline, tmp_path):
    before = baseline.read_text()
    write(tmp_path, {"bad.tile": "nonsense", "k.tile": PASSING})
    assert "not written" in tiletest(tmp_path, "--write-baseline", baseline, status=2).stdout
    for option in "--json", "--coverage":
        tiletest(tmp_path / "k.tile", "--baseline", baseline, option, baseline, status=2)
    tiletest("--write-baseline", "bad.tile", "k.tile", status=2, cwd=tmp_path)
    assert (baseline.read_text(), (tmp_path / "bad.tile").read_text()) == (before, "nonsense")


# ---- Annotations ----


def test_github_gets_one_annotation_for_each_finding(tiletest, root, tmp_path):
    twice = TWO_FAULTS.replace("cuda_tile.module", TWO_FAULTS.split("cuda")[0] + "cuda_tile.module")
    case = write(tmp_path, {"a,b/k.tile": twice})
    env = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(tmp_path)}
    expected = root / "corpus/faults/assert.tile"
    output = tiletest(case, expected, "--error", "race", status=1, env=env).stdout
    warning, error = (line for line in output.splitlines() if line.startswith("::"))
    assert warning.startswith(
        f"::warning file=a%2Cb/k.tile,line={STORE + 4},col=10,title=unspecified-value in two::"
    )
    assert "%0A   15 |     %25u = store" in warning
    assert error.startswith(f"::error file=a%2Cb/k.tile,line={RACE + 4},")
    assert "::" not in tiletest(case).output
    assert tiletest(case, "--json", "-", env=env).stderr.startswith("::warning ")


# ---- Going on ----


def test_every_fault_of_the_corpus_is_gone_past_or_says_that_it_cannot_be(launches, root):
    results = launches(root / "corpus/faults", "--ignore", "all", status=1)
    stopped = {}
    for result in results:
        for finding in result["findings"]:
            assert finding["cut_short"], finding
            stopped[result["path"].rpartition("/")[2]] = finding["kind"]
    assert {name for name, kind in stopped.items() if kind != "hang"} == {
        "out_of_bounds_extract.tile",
        "out_of_bounds_stray.tile",
    }


VIEW = "partition_view<tile=(4), tensor_view<8xi32, strides=[1]>>"
LANES = "tile<4xptr<i32>>"

# Block 1 reads and writes two elements past the ends of both buffers.
OVERRUN = """\
//! launch grid=2
//! arg x = [1, 2, 3, 4, 5, 6]
//! arg out = zeros[6]
//! expect out = [1, 2, 3, 4, 5, 6]
cuda_tile.module @kernels {{
  entry @copy(%x: tile<ptr<i32>>, %out: tile<ptr<i32>>) {{
    %i, %j, %k = get_tile_block_id : tile<i32>
{}
    return
  }}
}}
"""
THROUGH_VIEWS = f"""\
    %x_all = make_tensor_view %x, shape = [8], strides = [1] : tensor_view<8xi32, strides=[1]>
    %out_all = make_tensor_view %out, shape = [8], strides = [1] : tensor_view<8xi32, strides=[1]>
    %from = make_partition_view %x_all : {VIEW}
    %to = make_partition_view %out_all : {VIEW}
    %a, %t = load_view_tko weak %from[%i] : {VIEW}, tile<i32> -> tile<4xi32>, token
    %u = store_view_tko weak %a, %to[%i] : tile<4xi32>, {VIEW}, tile<i32> -> token"""
THROUGH_POINTERS = "".join(
    f"""\
    %{name}_0 = offset %{name}, %start : tile<ptr<i32>>, tile<i32> -> tile<ptr<i32>>
    %{name}_1 = reshape %{name}_0 : tile<ptr<i32>> -> tile<1xptr<i32>>
    %{name}_4 = broadcast %{name}_1 : tile<1xptr<i32>> -> {LANES}
    %{name}_at = offset %{name}_4, %lanes : {LANES}, tile<4xi32> -> {LANES}
"""
    for name in ("x", "out")
).join(
    [
        """\
    %four = constant <i32: 4> : tile<i32>
    %start = muli %i, %four : tile<i32>
    %lanes = iota : tile<4xi32>
""",
        f"""\
    %a, %t = load_ptr_tko weak %x_at : {LANES} -> tile<4xi32>, token
    %u = store_ptr_tko weak %out_at, %a : {LANES}, tile<4xi32> -> token""",
    ]
)


@pytest.mark.parametrize("body", [THROUGH_VIEWS, THROUGH_POINTERS], ids=["views", "pointers"])
def test_only_the_lanes_that_are_out_of_bounds_are_dropped(found, tiletest, tmp_path, body):
    options = "--strict", "--warn", "out-of-bounds"
    assert found(OVERRUN.format(body), *options) == [("out-of-bounds", "warning")] * 2
    result = tiletest(tmp_path / "k.tile", *options, "--diff", status=77)
    assert "at which a GPU may crash" in result.stdout


def test_a_finding_that_is_let_pass_hides_no_other_in_the_same_lanes(found):
    sum_of_two = ONE_FAULT.replace(
        "    %to =",
        "    %b, %s = load_ptr_tko weak %out, %no : tile<ptr<f32>>, tile<i1> -> tile<f32>, token\n"
        "    %sum = addf %a, %b : tile<f32>\n    %to =",
    ).replace("%to, %a", "%to, %sum")
    for line in LOAD, LOAD + 1:
        assert found(sum_of_two, "--strict", "--ignore", f"all@k.tile:{line}") == [PADDING]
        assert found(commented(sum_of_two, line, "tiletest: ignore all"), "--strict") == [PADDING]
    assert found(sum_of_two, "--strict", "--keep-going") == [PADDING] * 2
    assert found(sum_of_two, "--strict", "--write-baseline", "known") == [KNOWN] * 2
    assert found(sum_of_two, *GATE) == [KNOWN] * 2


def test_a_race_that_is_let_pass_hides_no_other_on_the_same_element(found):
    store = TWO_FAULTS.splitlines(True)[RACE - 1]
    branches = f"""\
    %is_first = cmpi equal %i, %k, signed : tile<i32> -> tile<i1>
    if %is_first {{
{store}    }} else {{
{store.rstrip()} // tiletest: ignore race
    %w, %s = load_ptr_tko weak %last token=%v : tile<ptr<i32>> -> tile<i32>, token
    }}
"""
    text = TWO_FAULTS.replace(store, branches)
    assert found(text, "--error", "race", "--ignore", "unspecified-value") == [("race", "error")]
    assert found(text.replace("%w, %s =", "//"), "--error=race", "--ignore=unspecified-value") == []

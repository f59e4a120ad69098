"""Autotuners. test_python_torch.py runs these under --strict, with warnings as errors."""

import re

import cuda.tile as ct
import pytest
import tiletest
import torch
import triton
import twins
from tiletest._tally import tally
from twins import both, empty, ones


def floored(length, size):
    return length // size


@both
def test_each_candidate_runs_once(language):
    out, before = empty(25), tally["launches"]
    language.tune(ones(24), out, [4, 8, 16])
    assert tally["launches"] - before == 3 + 1
    assert out.tolist() == [24] + [2] * 24


@both
@pytest.mark.parametrize("sizes", [[8, 16], [16, 8]])
def test_a_fault_in_one_candidate(language, sizes):
    with pytest.raises(tiletest.FindingError, match=r"(?s)out-of-bounds.*candidate \D*16"):
        language.tune(ones(24), empty(25), sizes, checked=False)


@both
def test_the_winner_is_not_helped_by_the_others(language):
    out = empty(25)
    language.tune(ones(24), out, [16, 8, 16], blocks=floored)
    with pytest.warns(tiletest.FindingWarning, match=r"not out\[17\]"):
        out.sum()


@both
def test_candidates_that_only_round_differently_agree(language):
    tiletest.enable(compare_candidates=True, strict=True)
    x = torch.randn(200, generator=torch.Generator().manual_seed(1)).cuda()
    sums = set()
    for size in 4, 16, 64:
        language.tune(x, out := empty(201), [size])
        sums.add(out[0].item())
    assert len(sums) > 1
    language.tune(x, empty(201), [4, 16, 64])


@both
@pytest.mark.parametrize("sizes", [[8, 16], [16, 8]])
def test_candidates_that_differ(language, sizes):
    language.tune(ones(24), ones(25), sizes, blocks=floored)
    tiletest.enable(compare_candidates=True)
    with pytest.raises(tiletest.FindingError, match="candidates-differ") as caught:
        language.tune(ones(24), ones(25), sizes, blocks=floored)
    assert "in 9 of 25 elements of `out`" in str(caught.value)
    assert re.search(r"(becomes 24|becomes 2) with \D*8", str(caught.value))


@both
def test_an_input_that_nothing_wrote_is_reported_at_the_winners_launch(language):
    with pytest.raises(tiletest.FindingError, match="uninitialised") as caught:
        language.tune(empty(24), empty(25), [4, 8])
    assert "candidate" not in str(caught.value)


def test_tuning_on_dummies():
    x, out = empty(24), empty(25)
    assert len(search([4, 8], lambda size: (x, out, size, 24, True)).successes) == 2


@pytest.mark.parametrize("sizes", [[4, 8], [8, 4]])
def test_an_unwritten_input_that_only_one_candidate_reads(sizes):
    inputs = {4: ones(24), 8: empty(24)}
    with pytest.raises(tiletest.FindingError, match=r"(?s)uninitialised.*candidate 8"):
        search(sizes, lambda size: (inputs[size], ones(25), size, 24, True))


def test_a_candidate_that_adds_into_unwritten_memory():
    x, out = ones(24), empty(25)
    with pytest.raises(tiletest.FindingError, match=r"(?s)uninitialised.*candidate 4"):
        search([4, 8], lambda size: (x, out, size, 24, True))


def search(sizes, arguments):
    def grid(size):
        return (ct.cdiv(24, size),)

    return ct.tune.exhaustive_search(sizes, 0, grid, twins.running, arguments, quiet=True)


def test_a_candidate_that_does_not_compile_is_only_a_failure():
    x, out = ones(24), empty(25)

    def arguments(size):
        out[0] = 0
        return x, out, size, 24, True

    result = search([8, 3], arguments)
    assert (result.best.config, [failure[0] for failure in result.failures]) == (8, [3])
    assert out.tolist() == [24] + [2] * 24
    with pytest.raises(ValueError, match="No valid config"):
        search([3], arguments)


def test_candidates_with_other_inputs_are_not_compared():
    tiletest.enable(compare_candidates=True)
    with pytest.warns(RuntimeWarning, match="cannot compare.*different `x`"):
        search([4, 8], lambda size: (ones(24) * size, ones(25), size, 24, True))


@pytest.mark.filterwarnings("default")
def test_a_fault_in_one_candidate_under_torch_compile():
    configs = [triton.Config({"SIZE": size}) for size in (8, 16)]
    kernel = triton.autotune(configs, ["n"], reset_to_zero=["out"])(twins.triton_running)

    @torch.compile(fullgraph=True)
    def run(x, out):
        kernel[lambda meta: (triton.cdiv(24, meta["SIZE"]),)](x, out, 24, CHECKED=False)

    with pytest.raises(tiletest.FindingError, match="out-of-bounds"):
        run(ones(24), ones(25))

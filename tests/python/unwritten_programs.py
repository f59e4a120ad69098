"""Memory from torch.empty. test_python_torch.py runs these under --strict, with warnings as errors."""

import ctypes
import subprocess

import pytest
import tiletest
import torch
import torch.nn.functional as F
from twins import CuTile, Triton, both, empty, ones, triton_copy


def uninitialised():
    return pytest.raises(tiletest.FindingError, match="uninitialised")


def unwritten(text="not out\\[8\\]"):
    return pytest.warns(tiletest.FindingWarning, match=f"unwritten-output.*{text}")


def short(language=CuTile, size=10):
    """Its first 8 elements are ones, and nothing has written the rest."""
    return language.copy(ones(size), empty(size), blocks=2)


@both
@pytest.mark.parametrize(
    "make",
    [
        lambda: empty(4),
        lambda: torch.empty_like(ones(4)),
        lambda: ones(1).new_empty(4),
        lambda: ones(1).new_empty_strided((4,), (1,)),
        lambda: torch.empty_strided((4,), (1,), device="cuda"),
        lambda: torch.empty(4).cuda(),
        lambda: empty(4, dtype=torch.half).float(),
        lambda: empty(2, 4).T.contiguous().view(-1)[4:],
        lambda: ones(0).resize_(4),
        lambda: ones(3).resize_(4),
        lambda: ones(1).new(4),
        lambda: ones(4).copy_(empty(4)),
        lambda: empty(4).mul_(0),
        lambda: ones(2, 4).add(empty(4))[1],
        lambda: empty(4).index_add_(0, torch.arange(4), ones(4)),
        lambda: empty(4).index_put_((torch.arange(4),), ones(4), accumulate=True),
        lambda: empty(1, 4).addmm_(ones(1, 1), ones(1, 4))[0],
        lambda: torch.cat([ones(3), empty(1)]),
        lambda: empty(1 << 27)[-4:],
    ],
)
def test_a_kernel_may_not_read_it(language, make):
    with uninitialised():
        language.copy(make(), empty(4))


def assign(x, index, value=1):
    x[index] = value


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.fill_(1),
        lambda x: x.uniform_(1, 1),
        lambda x: x.copy_(torch.ones(8)),
        lambda x: x.data.view(torch.int8).copy_(ones(8).view(torch.int8)),
        lambda x: [assign(x, slice(3)), assign(x, torch.arange(3, 8))],
        lambda x: assign(x, ones(8, dtype=torch.bool), ones(8)),
        lambda x: x.scatter_(0, torch.arange(8), 1),
        lambda x: x.index_copy_(0, torch.arange(8), ones(8)),
        lambda x: x.masked_fill_(ones(8, dtype=torch.bool), 1),
        lambda x: x.view(1, 8).addmm_(ones(1, 1), ones(1, 8), beta=0),
        lambda x: torch.neg(-ones(8), out=x),
        lambda x: torch.cat([ones(4)] * 2, out=x),
        lambda x: torch.nn.init.ones_(x),
        lambda x: torch._foreach_copy_([x], [ones(8)]),
        lambda x: x.view(torch.int32).mul_(0).view(torch.float32).add_(1),
        lambda x: x[:4].fill_(0.5).sum() and x.mul_(2)[4:].fill_(1),
        lambda x: x.numpy().fill(1),
        lambda x: ctypes.memmove(x.data_ptr(), (ctypes.c_float * 8)(*[1] * 8), 32),
    ],
)
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_whatever_writes_it_makes_it_good(write, mode):
    with mode():
        x = empty(8)
        write(x)
        assert CuTile.copy(x, empty(8)).tolist() == [1] * 8


def test_a_write_of_the_fills_own_value_counts():
    x = empty(4, dtype=torch.uint8)
    x.copy_(torch.full((4,), 0xEB))
    assert CuTile.copy(x, torch.empty_like(x)).tolist() == [0xEB] * 4


@pytest.mark.parametrize(
    "write",
    [
        lambda x: assign(x, slice(None, None, 2)),
        lambda x: assign(x, torch.tensor([0, 1, 3])),
        lambda x: x.scatter_(0, torch.arange(3), ones(3)),
        lambda x: x.view(2, 2).tril_(),
        lambda x: x.view(2, 2).fill_diagonal_(1),
    ],
)
def test_a_partial_write_leaves_the_rest(write):
    x = empty(4)
    write(x)
    with uninitialised():
        CuTile.copy(x, empty(4))


@both
def test_it_is_followed_across_launches_and_views(language):
    whole = empty(3, 4)
    for _ in range(3):  # a launch that is repeated is bound in another way
        language.copy(ones(4), whole[1])
        assert language.copy(whole.view(-1)[4:8], empty(4)).tolist() == [1] * 4
        with uninitialised():
            language.copy(whole[2], empty(4))


@both
def test_adding_into_it(language):
    with uninitialised():
        language.total(ones(8), empty(1))
    cell = empty(1).zero_()
    language.total(ones(8), cell)
    assert cell.item() == 8


@both
def test_the_warning_names_the_launch_the_argument_and_the_reader(language):
    out = short(language)
    language.copy(out[:8], empty(8))  # which only reads it
    with unwritten("`sum` reads 2 elements.*copy`, launched at .*twins.py.*out\\[8\\]") as seen:
        out.sum()
    assert [warning.filename for warning in seen] == [__file__]


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x.cpu(),
        lambda x: x.to("cpu", torch.half),
        lambda x: torch.zeros(10).copy_(x),
        lambda x: x.tolist(),
        lambda x: x[8].item(),
        repr,
        lambda x: x + 1,
        lambda x: x.mul_(2),
        lambda x: torch.equal(x, x),
        lambda x: torch.testing.assert_close(x, x),
        lambda x: x.double().max(),
        lambda x: x.clone()[[1, 8]].sum(),
        lambda x: torch.stack([x, x]).sum(),
        lambda x: torch.zeros_like(x).copy_(x).sum(),
    ],
)
def test_torch_reads_what_no_launch_wrote(read):
    with unwritten():
        read(short())


@pytest.mark.parametrize(
    "use",
    [
        lambda x: x[:8],
        lambda x: x.half().clone()[:8],
        lambda x: x[torch.arange(8)],
        lambda x: x[torch.arange(10) < 8],
        lambda x: x.gather(0, torch.arange(8)),
        lambda x: x.index_select(0, torch.arange(8)),
        lambda x: torch.where(torch.arange(10) < 8, x, 0),
        lambda x: x.masked_fill(torch.arange(10) >= 8, 0),
        lambda x: x.flip(0)[2:],
        lambda x: x.view(1, 10).tril(7),
        lambda x: F.pad(x, (1, -2)),
        lambda x: torch.zeros_like(x) + x[:8].mean() * 0.8,
    ],
)
def test_leaving_that_part_out_is_no_read(use):
    assert use(short()).sum().item() == pytest.approx(8)


def test_memory_that_no_launch_was_given_is_not_our_concern():
    assert len((empty(4) * 2).tolist()) == 4


@both
def test_a_launch_that_got_another_part(language):
    whole = empty(2, 4)
    language.copy(ones(4), whole[0])
    with unwritten("another part of the tensor, as `out`"):
        whole.sum()


def test_a_scatter_whose_lanes_are_all_dropped():
    import cuda.tile as ct

    @ct.kernel
    def miss(out):
        ct.scatter(out, ct.arange(4, dtype=ct.int32) + 4, 1.0)

    ct.launch(0, (1,), miss, (out := empty(4),))
    with unwritten("wrote nothing to `out`"):
        out.sum()


def test_a_gradient_that_is_partly_written():
    class Short(torch.autograd.Function):
        forward = staticmethod(lambda _context, x: x.clone())
        backward = staticmethod(lambda _context, _gradient: short())

    with unwritten():
        Short.apply(ones(10, requires_grad=True) * 2).sum().backward()


def test_inside_a_custom_op():
    @torch.library.custom_op("tests::short_copy", mutates_args=())
    def short_copy(x: torch.Tensor) -> torch.Tensor:
        assert x.is_cuda
        return CuTile.copy(x, torch.empty_like(x), blocks=2)

    out = short_copy(ones(10))
    assert out[:8].tolist() == [1] * 8
    with unwritten():
        out.sum()


@both
def test_in_a_graph(language):
    x, graph = ones(4), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        cell = empty(1)
        cell.zero_()
        language.total(language.copy(x, empty(4)), cell)
        doubled = cell * 2
    graph.replay()
    assert doubled.item() == 8


def test_it_is_not_followed_unless_it_is_looked_for():
    tiletest.enable(strict=False)
    assert len(short().tolist()) == 10


def test_a_capture_replays_the_finding_or_says_that_it_will_not(tmp_path):
    tiletest.enable(strict=True, capture=tmp_path)
    with uninitialised() as caught:
        CuTile.copy(empty(4), empty(4))
    case = str(caught.value).split()[-1]
    replay = subprocess.run(
        [tiletest._library.command(), case], capture_output=True, text=True, check=False
    )
    assert (replay.returncode, "uninitialised" in replay.stdout) == (1, True)
    with pytest.raises(tiletest.FindingError, match="does not keep which part of `x`"):
        CuTile.copy(short(), empty(10))


def test_each_source_of_a_read_is_named():
    with unwritten() as seen:
        torch.cat([short(CuTile), short(Triton)]).sum()
    assert ["`triton_copy`" in str(warning.message) for warning in seen] == [False, True]


def test_a_grid_with_no_block():
    triton_copy[(3 // 4,)](ones(3), out := empty(3), 3)
    with unwritten("grid of \\(0, 1, 1\\), wrote nothing to `out`"):
        out.sum()


@both
def test_a_small_unseen_write_to_a_large_tensor(language):
    x = empty(1 << 20)
    ctypes.memmove(x.data_ptr() + 64, (ctypes.c_float * 4)(1, 1, 1, 1), 16)
    assert language.copy(x[16:], empty(4)).tolist() == [1] * 4
    language.total(ones(4), x[16:])
    with uninitialised():
        language.copy(x[18:], empty(4))

"""What a GPU would refuse or do otherwise. test_python_torch.py runs these under --strict."""

import io

import numpy as np
import pytest
import tiletest
import torch
from twins import both, empty, ones


@both
@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(4),
        lambda: torch.arange(4).float() * 0 + 1,
        lambda: ones(4).cpu(),
        lambda: torch.zeros(4).pin_memory() + 1,
        lambda: torch.from_numpy(np.ones(4, np.float32)),
        lambda: torch.from_numpy(np.ones(4)).to(torch.float32),
    ],
)
def test_a_cpu_tensor_beside_cuda_ones(language, make):
    with pytest.raises(tiletest.FindingError, match=r"host-memory.*`x`.*CPU.*`out`"):
        language.copy(make(), empty(4))
    assert language.copy(make().cuda(), empty(4)).tolist() == [1] * 4
    assert language.copy(make(), torch.empty(4)).tolist() == [1] * 4


@both
def test_without_strict_that_is_a_warning(language):
    tiletest.enable(strict=False)
    with pytest.warns(tiletest.FindingWarning, match="host-memory"):
        assert language.copy(torch.ones(4), empty(4)).tolist() == [1] * 4


@both
def test_pinned_memory_and_numpy_arrays_are_within_reach(language):
    for x in torch.ones(4, pin_memory=True), torch.ones(4).pin_memory(), np.ones(4, np.float32):
        assert language.copy(x, empty(4)).tolist() == [1] * 4


@both
def test_tensors_that_are_loaded_or_imported_raise_no_alarm(language):
    def load(**options):
        torch.save(ones(4), file := io.BytesIO())
        return torch.load(io.BytesIO(file.getvalue()), **options)

    assert load(map_location="cuda").is_cuda
    for x in load(), load(map_location="cuda"), torch.from_dlpack(ones(4)):
        x.record_stream(torch.cuda.current_stream())
        assert language.copy(x, empty(4)).tolist() == [1] * 4


@both
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_gradients_are_where_their_tensors_are(language, device):
    class Copy(torch.autograd.Function):
        @staticmethod
        def forward(_context, x):
            return language.copy(x, torch.empty_like(x))

        @staticmethod
        def backward(_context, gradient):
            return language.copy(gradient.contiguous(), torch.empty(4, device=device))

    x = torch.ones(4, device=device, requires_grad=True)
    (Copy.apply(x) * 3).sum().backward()
    assert language.copy(x.grad, x.detach()).tolist() == [3] * 4


@both
def test_a_launch_on_another_stream_than_the_graphs(language):
    tiletest.enable(strict=False)
    x, out, graph, earlier = (
        ones(4),
        ones(4) * 0,
        torch.cuda.CUDAGraph(),
        torch.cuda.current_stream(),
    )
    with pytest.warns(tiletest.FindingWarning, match="uncaptured-launch"), torch.cuda.graph(graph):
        language.copy(x, out, stream=earlier)
    assert out.tolist() == [1] * 4
    x += 1
    graph.replay()
    assert out.tolist() == [1] * 4


@both
@pytest.mark.parametrize(
    "join", [lambda side, main: side.wait_stream(main), lambda s, m: s.wait_event(m.record_event())]
)
def test_a_stream_that_waits_for_the_graphs_is_captured_too(language, join):
    x, out, graph, side = ones(4), ones(4) * 0, torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph):
        join(side, torch.cuda.current_stream())
        language.copy(x, out, stream=side)
        torch.cuda.current_stream().wait_stream(side)
    assert out.tolist() == [0] * 4
    graph.replay()
    assert out.tolist() == [1] * 4


@both
def test_meta_tensors_need_addresses_only(language):
    x = torch.empty(8, device="meta")
    with pytest.raises(tiletest.InputError, match="addresses-only"):
        language.copy(x, torch.empty_like(x))


@both
def test_meta_tensors_of_a_terabyte(language):
    tiletest.enable(addresses_only=True, strict=True)
    x = torch.empty(1 << 18, 1 << 20, device="meta")
    language.copy(x[0, 1:], x[-1, 4:], blocks=64)
    language.total(x[-1, -8:], x[0])


def test_a_fault_in_meta_tensors():
    import twins

    tiletest.enable(addresses_only=True, strict=False)
    x = torch.empty(1 << 30, device="meta")
    with pytest.raises(tiletest.FindingError, match=r"(?s)out-of-bounds.*`x`"):
        twins.triton_total[(3,)](x[-8:], torch.empty(1, device="meta"))
    with pytest.raises(tiletest.FindingError, match=r"(?s)out-of-bounds.*`x`"):
        twins.ct.launch(0, (3,), twins.total, (x[:8], torch.empty(1, device="meta")))


def test_integers_that_addresses_only_could_not_compute_stay_unknown():
    import cuda.tile as ct

    @ct.kernel
    def choose(scores, best):
        ct.store(best, (0,), ct.argmax(ct.load(scores, (0,), (4,)), 0, keepdims=True))

    @ct.kernel
    def fetch(x, best, out):
        ct.scatter(out, 0, ct.gather(x, ct.gather(best, 0), check_bounds=False))

    tiletest.enable(addresses_only=True, strict=False)
    scores, best = torch.empty(4, device="meta"), ones(1, dtype=torch.int32) * 99
    with pytest.raises(tiletest.FindingError, match="out-of-bounds"):
        ct.launch(0, (1,), fetch, (scores, best, scores))
    ct.launch(0, (1,), choose, (scores, best))
    for index in best, best.long().clone(), best + 1:
        with pytest.warns(tiletest.FindingWarning, match="undecided"):
            ct.launch(0, (1,), fetch, (scores, index, scores))
    ct.launch(0, (1,), fetch, (scores, best.fill_(3), scores))

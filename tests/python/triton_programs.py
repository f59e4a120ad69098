"""What torch and Triton do on a GPU. test_python_torch.py runs these under --tiletest."""

import pytest
import tiletest
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
import triton_kernels as k
from tiletest._tally import tally


def test_views_and_a_reinterpreted_tensor():
    x = torch.arange(8, device="cuda").bfloat16()
    out = torch.zeros(2, 4, device=triton.runtime.driver.active.get_active_torch_device())
    k.scale[(1,)](triton.reinterpret(x.view(torch.int16)[3:], tl.bfloat16), 4, 2.0, out[1])
    assert out.tolist() == [[0] * 4, [6, 8, 10, 12]]


def test_a_table_of_addresses():
    rows = [torch.randn(6, device="cuda")[i:] for i in range(3)]
    table = torch.tensor([row.data_ptr() for row in rows], device="cuda")
    out = torch.empty(3, 4, device="cuda")
    k.gather_rows[(3,)](table, out)
    assert out.tolist() == [row[:4].tolist() for row in rows]
    assert table.tolist() == [row.data_ptr() for row in rows]


def test_a_cuda_graph_replays_launches():
    x, graph = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        k.scale[(1,)](x, 4, 2.0, x)
    graph.replay()
    graph.replay()
    assert x.tolist() == [4] * 4


def test_do_bench():
    x = torch.ones(4, device="cuda")
    assert triton.testing.do_bench(lambda: k.scale[(1,)](x, 4, 2.0, x), warmup=1, rep=1) > 0


def loss(x, weight, labels):
    assert x.is_cuda
    bias = torch.arange(8, device="cuda") / 8
    return F.cross_entropy(F.gelu(F.layer_norm(x, [16])) @ weight + bias, labels)


def test_torch_compile_forward_and_backward():
    x = torch.randn(5, 16, device="cuda", requires_grad=True)
    weight, labels = torch.randn(16, 8, device="cuda"), torch.tensor([1, 7, 0, 3, 3]).cuda()
    before = tally["launches"]
    got = torch.compile(loss, fullgraph=True)(x, weight, labels)
    forward = tally["launches"]
    got.backward()
    assert before < forward < tally["launches"]
    assert got.is_cuda
    wanted = loss(x, weight, labels)
    torch.testing.assert_close((got, x.grad), (wanted, *torch.autograd.grad(wanted, x)))


def test_torch_compile_with_a_graph_break_and_a_users_kernel():
    @torch.compile
    def run(x, kernel, **constants):
        x = x + 1
        torch._dynamo.graph_break()
        out = torch.empty(8, device=x.device)
        kernel[(1,)](x, 4, 2.0, out, **constants)
        return out[:4] - 1

    x = torch.arange(4.0, device="cuda")
    assert run(x, k.scale, BLOCK=4).tolist() == [1, 3, 5, 7]
    with pytest.raises(tiletest.FindingError, match="out-of-bounds"):
        run(x, k.overrun)


def test_torch_compile_tells_the_devices_apart():
    run = torch.compile(lambda x: x + x.is_cuda, backend="eager")
    results = [run(x) for x in (torch.ones(1), torch.ones(1).cuda())]
    assert [(x.item(), x.is_cuda) for x in results] == [(1, False), (2, True)]


def test_autocast():
    x = torch.ones(2, 2, device="cuda")
    with torch.autocast("cuda", torch.bfloat16):
        results = F.linear(x, x), (x @ x).softmax(0), x + x, x.cpu() @ x.cpu()
    assert [result.dtype for result in results] == [torch.bfloat16, *[torch.float32] * 3]


def test_a_product_that_adds_to_a_wider_type():
    x, total = torch.ones(1, 1, device="cuda").bfloat16(), torch.full((1, 1), 1000.0).cuda()
    with torch.autocast("cuda"):
        torch.addmm(total, x, x, out_dtype=torch.float32, out=total)
    assert total.item() == 1001

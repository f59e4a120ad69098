"""Each workload is a kernel, and the same formula in NumPy with the bugs that can be planted in it."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
from kernel_builder import Kernel

F16, F32, BF16 = np.float16, np.float32, ml_dtypes.bfloat16
EPSILON, WRONG_EPSILON = 1e-5, 1e-6

DROPPED = "dropped last K element"
NARROW = "f16 accumulator"
MASK = "off-by-one mask"
PADDING = "unmasked padding lane"
WRONG = "wrong epsilon"
LOST = "lost atomic update"
DOUBLED = "doubled atomic update"
TF32 = "f32 operands cut to tf32"
DIVISOR = "variance divided by n - 1"
TRUNCATED = "result truncated, not rounded"
CONSTANT = "constant cut to three digits"


def normal(random, dtype, *shape):
    return random.standard_normal(shape).astype(dtype)


def faulty_sum(how, x, bug):
    if bug == NARROW:
        return np.add.accumulate(x.astype(F16), axis=-1, dtype=F16)[..., -1:].astype(F32)
    return how.sum(x[..., :-1] if bug == DROPPED else x)[..., None]


def faulty_dot(how, a, b, bug):
    if bug == DROPPED:
        return how.dot(a[:, :-1], b[:-1])
    if bug == TF32:
        return how.dot(*((x.view(np.int32) & -8192).view(F32) for x in (a, b)))
    if bug != NARROW:
        return how.dot(a, b)
    total = np.zeros((a.shape[0], b.shape[1]), F16)
    for k in range(0, a.shape[1], 32):
        total = (total + how.dot(a[:, k : k + 32], b[k : k + 32])).astype(F16)
    return total.astype(F32)


def narrowed(x, dtype, bug):
    rounded = x.astype(dtype)
    too_far = (bug == TRUNCATED) & (abs(rounded.astype(F32)) > abs(x))
    return (rounded.view(np.uint16) - too_far).view(dtype) if dtype != F32 else x


class Workload:
    options = ()

    def library(self, torch, **tensors):
        """PyTorch's op for the whole job, if it has one. Its formula may be another."""


@dataclass
class Softmax(Workload):
    columns: int

    @property
    def bugs(self):
        return [DROPPED, NARROW] + [MASK, PADDING] * (self.columns < 1024)

    def kernel(self, random):
        x = normal(random, F32, 32, self.columns)
        k = Kernel(8, x=x, out=np.zeros_like(x))
        x = k.load("x", (4, 1024), k.bx, 0, padding="neg_inf")
        weights = (x - x.max()).apply("exp")
        k.store("out", weights / weights.sum(), k.bx, 0)
        return k

    def compute(self, how, bug, x, out):
        if bug == PADDING:
            x = np.pad(x, [(0, 0), (0, 1)])
        if bug == MASK:
            x = np.where(np.arange(self.columns) < self.columns - 1, x, F32(-np.inf))
        weights = how.function("exp", x - x.max(-1, keepdims=True))
        return (weights / faulty_sum(how, weights, bug))[:, : self.columns]

    def library(self, torch, x, out):
        return torch.softmax(x, -1)


@dataclass
class LayerNorm(Workload):
    columns: int

    @property
    def bugs(self):
        return [DROPPED, NARROW, WRONG, DIVISOR] + [PADDING] * (self.columns < 1024)

    def kernel(self, random):
        x, w, b = (normal(random, F32, rows, self.columns) for rows in (32, 1, 1))
        k = Kernel(8, x=x + F32(0.5), w=w, b=b, out=np.zeros_like(x))
        x = k.load("x", (4, 1024), k.bx, 0, padding="zero")
        w, b = (k.load(name, (1, 1024), 0, 0, padding="zero") for name in "wb")
        centred = (x - x.sum() / self.columns).where(k.iota(1024) < self.columns, 0)
        scale = ((centred * centred).sum() / self.columns + EPSILON).apply("rsqrt")
        k.store("out", centred * scale * w + b, k.bx, 0)
        return k

    def compute(self, how, bug, x, w, b, out):
        mean = faulty_sum(how, x, bug) / F32(self.columns)
        centred = np.pad(x, [(0, 0), (0, int(bug == PADDING))]) - mean
        variance = faulty_sum(how, centred * centred, bug) / F32(self.columns - (bug == DIVISOR))
        scale = how.function("rsqrt", variance + F32(WRONG_EPSILON if bug == WRONG else EPSILON))
        return how.multiply_add((x - mean) * scale, w, b)

    def library(self, torch, x, w, b, out):
        return torch.nn.functional.layer_norm(x, [self.columns], w[0], b[0], EPSILON)


class RmsNorm(Workload):
    bugs = (DROPPED, NARROW, WRONG, TRUNCATED)

    def kernel(self, random):
        x = normal(random, BF16, 32, 1024)
        k = Kernel(8, x=x, w=normal(random, BF16, 1, 1024), out=np.zeros_like(x))
        x, w = k.load("x", (4, 1024), k.bx, 0).to("f32"), k.load("w", (1, 1024), 0, 0).to("f32")
        k.store("out", x * ((x * x).sum() / 1024 + EPSILON).apply("rsqrt") * w, k.bx, 0)
        return k

    def compute(self, how, bug, x, w, out):
        x, epsilon = x.astype(F32), F32(WRONG_EPSILON if bug == WRONG else EPSILON)
        scale = how.function("rsqrt", faulty_sum(how, x * x, bug) / F32(1024) + epsilon)
        return narrowed(x * scale * w.astype(F32), BF16, bug)

    def library(self, torch, x, w, out):
        return torch.nn.functional.rms_norm(x, [1024], w[0], EPSILON)


@dataclass
class Matmul(Workload):
    operands: type
    result: type

    @property
    def bugs(self):
        return (
            [DROPPED, NARROW] + [TF32] * (self.operands == F32) + [TRUNCATED] * (self.result == F16)
        )

    def kernel(self, random):
        a, b = normal(random, self.operands, 64, 1024), normal(random, self.operands, 1024, 64)
        k = Kernel("2,2", a=a, b=b, out=np.zeros((64, 64), self.result))

        def step(i, total):
            return [k.load("a", (32, 64), k.bx, i).mma(k.load("b", (64, 32), i, k.by), total)]

        k.store("out", *k.loop(16, step, k.tile(0, "f32", (32, 32))), k.bx, k.by)
        return k

    def compute(self, how, bug, a, b, out):
        return narrowed(faulty_dot(how, a, b, bug), self.result, bug)

    def library(self, torch, a, b, out):
        return (a.float() @ b.float()).to(out.dtype)


@dataclass
class Attention(Workload):
    """Causal, with an online softmax whose weights are rounded to f16."""

    length: int
    bugs = (DROPPED, NARROW, MASK)

    def kernel(self, random):
        arrays = {name: normal(random, F16, self.length, 64) for name in ("q", "key", "v")}
        k = Kernel(self.length // 64, **arrays, out=np.zeros((self.length, 64), F16))
        q, zeros = k.load("q", (64, 64), k.bx, 0), k.tile(0, "f32", (64, 64))
        rows = (k.iota(64) + k.bx * 64).reshape(64, 1)

        def step(i, top, total, mixed):
            scores = q.mma(k.load("key", (64, 64), i, 0).transpose(), zeros) * 0.125
            scores = scores.where(k.iota(64) + i * 64 < rows + 1, -np.inf)
            new_top = top.apply("maxf", scores.max())
            weights, fade = (scores - new_top).apply("exp"), (top - new_top).apply("exp")
            mixed = weights.to("f16").mma(k.load("v", (64, 64), i, 0), mixed * fade)
            return new_top, total * fade + weights.sum(), mixed

        start = k.tile(-np.inf, "f32", (64, 1)), k.tile(0, "f32", (64, 1)), zeros
        _, total, mixed = k.loop(k.bx + 1, step, *start)
        k.store("out", mixed / total, k.bx, 0)
        return k

    def compute(self, how, bug, q, key, v, out):
        top = np.full((self.length, 1), -np.inf, F32)
        total, mixed = np.zeros_like(top), np.zeros(out.shape, F32)
        for start in range(0, self.length, 64):
            rows, keys = slice(start, None), slice(start, start + 64)
            scores = faulty_dot(how, q[rows], key[keys].T, bug == DROPPED and bug) * F32(0.125)
            scores[~np.tri(*scores.shape, k=int(bug == MASK), dtype=bool)] = -np.inf
            new_top = np.maximum(top[rows], scores.max(-1, keepdims=True))
            weights, fade = (how.function("exp", x - new_top) for x in (scores, top[rows]))
            mixed[rows] = mixed[rows] * fade + how.dot(weights.astype(F16), v[keys])
            total[rows] = how.multiply_add(total[rows], fade, how.sum(weights)[:, None])
            top[rows] = new_top
            if bug == NARROW:
                mixed = mixed.astype(F16).astype(F32)
        return (mixed / total).astype(F16)

    def library(self, torch, q, key, v, out):
        heads = (x[None, None] for x in (q, key, v))
        return torch.nn.functional.scaled_dot_product_attention(*heads, is_causal=True)[0, 0]


class Cumsum(Workload):
    bugs = (NARROW, MASK)

    def kernel(self, random):
        x = normal(random, F32, 16, 1024)
        k = Kernel(4, x=x, out=np.zeros_like(x))
        k.store("out", k.load("x", (4, 1024), k.bx, 0).cumsum(), k.bx, 0)
        return k

    def compute(self, how, bug, x, out):
        if bug == NARROW:
            return np.add.accumulate(x.astype(F16), axis=-1, dtype=F16).astype(F32)
        return how.cumsum(x * (np.arange(1024) < 1024 - (bug == MASK)))

    def library(self, torch, x, out):
        return torch.cumsum(x, -1)


class LogSumExp(Workload):
    bugs = (DROPPED, NARROW, PADDING)

    def kernel(self, random):
        k = Kernel(16, x=normal(random, F32, 64, 1000) * 2, out=np.zeros((64, 1), F32))
        x = k.load("x", (4, 1024), k.bx, 0, padding="neg_inf")
        top = x.max()
        k.store("out", (x - top).apply("exp").sum().apply("log") + top, k.bx, 0)
        return k

    def compute(self, how, bug, x, out):
        x = np.pad(x, [(0, 0), (0, int(bug == PADDING))])
        top = x.max(-1, keepdims=True)
        return how.function("log", faulty_sum(how, how.function("exp", x - top), bug)) + top

    def library(self, torch, x, out):
        return torch.logsumexp(x, -1, keepdim=True)


class Gelu(Workload):
    bugs = (CONSTANT,)

    def kernel(self, random):
        x = normal(random, F32, 16384) * 2
        k = Kernel(16, x=x, out=np.zeros_like(x))
        x = k.load("x", (1024,), k.bx)
        inner = (x * x * x * 0.044715 + x) * 0.7978845608
        k.store("out", x * 0.5 * (inner.apply("tanh") + 1), k.bx)
        return k

    def compute(self, how, bug, x, out):
        cubic = F32(0.0447 if bug == CONSTANT else 0.044715)
        inner = how.multiply_add(x * x * x, cubic, x) * F32(0.7978845608)
        return x * F32(0.5) * (how.function("tanh", inner) + F32(1))

    def library(self, torch, x, out):
        return torch.nn.functional.gelu(x, approximate="tanh")


@dataclass
class AtomicSum(Workload):
    """Each block adds one term to each of four cells."""

    terms: int
    bugs = (LOST, DOUBLED)
    options = ("--allow-atomic-reorder",)

    def kernel(self, random):
        k = Kernel(self.terms, x=normal(random, F32, self.terms, 4), out=np.zeros(4, F32))
        k.atomic("addf", "out", k.iota(4), k.load("x", (1, 4), k.bx, 0).reshape(4))
        return k

    def compute(self, how, bug, x, out):
        terms = x[how.arrivals(self.terms)]
        if bug:
            terms[how.random.integers(self.terms), 1] *= 0 if bug == LOST else 2
        return np.add.accumulate(terms, axis=0, dtype=F32)[-1]

    def library(self, torch, x, out):
        return x.sum(0)


WORKLOADS = {
    "softmax 1024": Softmax(1024),
    "softmax 1000": Softmax(1000),
    "layernorm 1024": LayerNorm(1024),
    "layernorm 1000": LayerNorm(1000),
    "rmsnorm 1024, bf16": RmsNorm(),
    "matmul K=1024, f16 to f32": Matmul(F16, F32),
    "matmul K=1024, f16": Matmul(F16, F16),
    "matmul K=1024, f32": Matmul(F32, F32),
    "causal attention 1024 x 64, f16": Attention(1024),
    "cumsum 1024": Cumsum(),
    "logsumexp 1000": LogSumExp(),
    "gelu": Gelu(),
    "atomic sum of 4096": AtomicSum(4096),
    "atomic sum of 65536": AtomicSum(65536),
}

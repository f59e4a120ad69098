"""torch.compile for the device that is really the CPU.

A graph is compiled for the CPU, since autograd cannot trace a CUDA tensor without a driver. If one
of its inputs is on the device, the program is told that all its tensors are.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch

from tiletest._imports import adapt_module, replaced
from tiletest._torch import device, unwritten
from tiletest._torch.tensors import tensors_in


def _is_on_device(inputs: Any) -> bool:
    tensors = list(tensors_in(inputs))
    return not tensors or any(map(device.holds, tensors))


def _adapt_attributes(module: Any) -> None:
    def pretend(name: str, value: object) -> None:
        real = getattr(module.TensorVariable, f"method_attr_{name}")

        def attribute(variable: Any, tracer: Any) -> Any:
            if _is_on_device([argument.example for argument in tracer.output.graphargs]):
                return module.ConstantVariable.create(value)
            return real(variable, tracer)

        setattr(module.TensorVariable, f"method_attr_{name}", attribute)

    pretend("device", device.CUDA)
    pretend("is_cuda", True)


def _adapt_guards(module: Any) -> None:
    """Dynamo checks a tensor's device in C++, where both are the CPU."""
    match = module.GuardBuilder.TENSOR_MATCH

    @functools.wraps(match)
    def match_device(builder: Any, guard: Any, *args: Any, **keywords: Any) -> None:
        match(builder, guard, *args, **keywords)
        on_device = device.holds(builder.get(guard))
        check = [f"is_on_device({builder.arg_ref(guard)}) == {on_device}"]
        builder.add_python_lambda_leaf_guard_to_root(
            check, check, {**module._get_closure_vars(), "is_on_device": device.holds}
        )

    module.GuardBuilder.TENSOR_MATCH = match_device


def _adapt_graphs(module: Any) -> None:
    compile_graph = module.OutputGraph.call_user_compiler

    def compile_for_cpu(*args: Any, **keywords: Any) -> Any:
        with replaced(torch.cuda, "is_available", lambda: False):
            compiled = compile_graph(*args, **keywords)

        def run(*inputs: Any) -> Any:
            __tracebackhide__ = True
            tensors = list(tensors_in(inputs))  # the graph may empty a list of them
            results = compiled(*inputs)
            unwritten.verify(tensors)
            if _is_on_device(tensors):
                device.mark_results(results, tensors)
            return results

        return run

    module.OutputGraph.call_user_compiler = compile_for_cpu


def _adapt_dynamo(_module: Any) -> None:
    find = torch.accelerator.current_accelerator

    def find_unless_compiling(*args: Any, **keywords: Any) -> Any:
        """Or Dynamo would ask it for streams that only a driver can make."""
        return None if torch._guards.CompileContext.try_get() else find(*args, **keywords)

    torch.accelerator.current_accelerator = find_unless_compiling
    never_compile(device.CudaOnCpu.__torch_function__)


def never_compile(function: Callable[..., Any]) -> None:
    """Dynamo may still inline it, but leaves its frame, and those that it calls, to Python."""
    frames: Any = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def install() -> None:
    adapt_module("torch._dynamo.variables.tensor", _adapt_attributes)
    adapt_module("torch._dynamo.guards", _adapt_guards)
    adapt_module("torch._dynamo.output_graph", _adapt_graphs)
    adapt_module("torch._dynamo", _adapt_dynamo)

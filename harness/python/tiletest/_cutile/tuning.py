"""cuda.tile.tune.exhaustive_search, with one run for each candidate."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from tiletest._cutile import compiler
from tiletest._frontend import Runner
from tiletest._report import Error, FindingWarning
from tiletest._tuning import Search


def search_on(runner: Runner, tune: Any) -> Callable[..., Any]:
    """`tune` is the package. Candidates that do not compile are failures, as on a GPU."""
    signature = inspect.signature(tune.exhaustive_search)

    @functools.wraps(tune.exhaustive_search)
    def exhaustive_search(*args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        given = signature.bind(*args, **keywords).arguments
        if len(given["search_space"]) == 0:
            raise ValueError("Search space is empty.")
        search, successes, failures = Search(runner), [], []

        def attempt(config: Any) -> bool:
            __tracebackhide__ = True
            grid, kernel, hints = given["grid_fn"](config), given["kernel"], given.get("hints_fn")
            kernel = kernel if hasattr(kernel, "replace_hints") else kernel(config)
            kernel = kernel.replace_hints(**(hints(config) if hints else {}))
            try:
                with search.candidate(config):
                    call = runner.target, given["stream"], grid, kernel, given["args_fn"](config)
                    search.run(functools.partial(compiler.compile_launch, *call))
            except (Error, FindingWarning):
                raise
            except Exception as error:
                failures.append((config, type(error), str(error)))
                return False
            return True

        for config in given["search_space"]:
            if last_ran := attempt(config):
                times = {
                    "mean_us": compiler.NOMINAL_MICROSECONDS,
                    "num_samples": 1,
                    "error_margin_us": 0.0,
                }
                successes.append(tune.Measurement(config=config, **times))
        if not successes:
            config, kind, message = failures[0]
            cause = f"Config: {config}\n{kind.__name__}: {message}"
            raise ValueError(f"No valid config found in search space.\n{cause}")
        # The last to run wins, so that memory is left as the winner alone would leave it.
        best = successes[-1]
        if not last_ran and search.has_rewound:
            attempt(best.config)
        result = tune.TuningResult(best=best, successes=tuple(successes), failures=tuple(failures))
        if not given.get("quiet"):
            print(result)
        return result

    return exhaustive_search

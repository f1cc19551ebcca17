"""Loops over rows, written as plain Python and compiled by Numba on first use.

A `compiled` function may call other plain functions, which are compiled with it. Numba takes only numbers and arrays,
so each attribute that a function reads of one of our objects, such as `signals.baseline.scale`, is made an argument of
its own. So name such an attribute in full, and give arguments by position.

Compiled code cannot make an array, so its caller passes in those that it fills. It checks no index, unless
NUMBA_BOUNDSCHECK is set, and Numba does not take `:=`.
"""

import ast
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property, reduce, wraps
from hashlib import blake2b
from typing import Any

import numpy as np

# Division by zero gives infinity, as in NumPy. Counting references to arrays would take longer than the work.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_PLAIN_TYPE = re.compile(r"Array|bool|int|float|T|np\.\w+|tuple\[.*")

kernels: list[Any] = []
"""Numba's forms of the `compiled` functions that have been used."""


def compiled[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    entry = cache(lambda: _flattened(function).entry())

    @wraps(function)
    def call(*arguments: P.args, **_: P.kwargs) -> R:
        result: R = entry()(*arguments)
        return result

    return call


@contextmanager
def before_compiling(notify: Callable[[], object]) -> Iterator[None]:
    """Call `notify` once if, within this block, a function is not found in the cache."""
    from numba.core import event

    once = cache(notify)
    listener = type("Listener", (event.Listener,), {"on_start": lambda *_: once(), "on_end": lambda *_: None})()
    with event.install_listener("numba:compile", listener):
        yield


class _Flattened(ast.NodeTransformer):
    """A function, rewritten to take its objects' attributes in place of the objects."""

    def __init__(self, function: Any) -> None:
        # Indented as it is in its file, so that errors name the right place.
        source = inspect.getsource(function)
        margin = "if True:\n" if source.startswith(" ") else ""
        tree = ast.parse("\n" * (function.__code__.co_firstlineno - 1 - bool(margin)) + margin + source)
        definition = next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
        self.parameters = [each.arg for each in definition.args.args]
        self.paths = [each.arg for each in definition.args.args if _is_plain(each.annotation)]
        """What the rewritten function is to be given, in terms of the parameters."""
        self._objects, self._scope = {*self.parameters} - {*self.paths}, dict(function.__globals__)
        self._digest = blake2b(source.encode(), digest_size=8)

        definition.decorator_list, definition.returns, definition.type_params = [], None, []
        definition.body = [self.visit(statement) for statement in definition.body]
        definition.args.args = [ast.arg(path.replace(".", "__")) for path in self.paths]
        exec(compile(ast.fix_missing_locations(tree), function.__code__.co_filename, "exec"), self._scope)
        self._function = self._scope[definition.name]
        # Numba's cache watches only the function's own file, but its entries go by name.
        self._function.__qualname__ = f"{function.__qualname__}_{self._digest.hexdigest()}"

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if isinstance(constant := self._scope.get(node.id), int | float | tuple | np.generic):
            self._digest.update(repr(constant).encode())
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        names = _chain(node)
        if names[0] not in self._objects or node.attr == "shape":
            return self.generic_visit(node)
        if (path := ".".join(names)) not in self.paths:
            self.paths.append(path)
        return ast.copy_location(ast.Name("__".join(names)), node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Name) and inspect.isfunction(named := self._scope.get(node.func.id)):
            callee = _flattened(inspect.unwrap(named))
            self._digest.update(callee._digest.digest())
            node.func.id += "__inlined"
            self._scope[node.func.id] = callee.inlined
            given = dict(zip(callee.parameters, node.args, strict=True))
            paths = (path.split(".") for path in callee.paths)
            node.args = [reduce(ast.Attribute, rest, given[first]) for first, *rest in paths]
        return self.generic_visit(node)

    @cached_property
    def inlined(self) -> Any:
        return self._jitted(forceinline=True, no_cpython_wrapper=True)

    def entry(self) -> Any:
        kernels.append(kernel := self._jitted())
        with suppress(RuntimeError):  # no folder can be written, so each process must compile
            kernel.enable_caching()
        return eval(f"lambda {', '.join(self.parameters)}: kernel({', '.join(self.paths)})", {"kernel": kernel})

    def _jitted(self, **options: Any) -> Any:
        import numba  # which only what judges readings should wait for

        return numba.njit(self._function, **_OPTIONS, **options)


_flattened = cache(_Flattened)


def _is_plain(annotation: ast.expr | None) -> bool:
    return annotation is not None and bool(_PLAIN_TYPE.fullmatch(ast.unparse(annotation)))


def _chain(node: ast.expr) -> list[str]:
    if isinstance(node, ast.Attribute):
        return [*_chain(node.value), node.attr]
    return [node.id if isinstance(node, ast.Name) else ""]

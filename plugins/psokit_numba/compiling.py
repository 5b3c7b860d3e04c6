"""Compiling kernels, and calling them with little delay."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba.core import cgutils

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F, allocates: bool = False) -> F:
    """Unless it `allocates`, it counts no references to arrays, which would slow each row."""
    options = {"nogil": True, "_nrt": allocates, "forceinline": not allocates}
    try:
        return numba.njit(cache=True, **options)(function)  # type: ignore[no-any-return]
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(**options)(function)  # type: ignore[no-any-return]


def allocating(function: F) -> F:
    return compiled(function, allocates=True)


_specialised: dict[Any, Any] = {}


def specialised(kernel: F, key: Any, types: Callable[[], tuple[Any, ...]]) -> F:
    """A kernel that always gets the types that `key` stands for, and need not look them up."""
    if (kernel, key) not in _specialised:
        _specialised[kernel, key] = kernel.compile(types())  # type: ignore[attr-defined]
    return _specialised[kernel, key]  # type: ignore[no-any-return]


def types_of(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(numba.typeof, arguments))


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask the processor for the number at this flat offset, which may lie beyond the array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep near, data

    return numba.void(array, numba.intp), emit

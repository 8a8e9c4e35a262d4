"""Runs of a flat array, read as vectors. The compiler's own vector loops suit long arrays: on
twenty topics, their preamble and remainder cost more than the sum."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from citetopics.inference.compiled.kernels import compiler
from citetopics.inference.compiled.kernels.prefetch import prefetch_row

#: A run is read in whole vectors, so the array must go on for so many numbers after the last.
LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
# The kernels allocate nothing, and would spend much of their time counting references to arrays.
_OPTIONS = {"nogil": True, "_nrt": False}
kernel, inlined = compiler(**_OPTIONS), compiler(**_OPTIONS, forceinline=True)


@inlined
def prefetch_run(array: np.ndarray, start: Any, size: int) -> None:
    for offset in range(0, size, LANES):
        prefetch_row(array, start + np.uint64(offset))


class _Lanes(types.Type):
    """So many float64 numbers in registers, with +, - and *."""


_LANES = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _define(operation: Callable, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, first: Any, second: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            both = (x if x.type == _VECTOR else _each(builder, x) for x in arguments)
            return getattr(builder, instruction)(*both)

        return _LANES(*(x if x == _LANES else types.float64 for x in (first, second))), build

    @overload(operation, jit_options=_OPTIONS)
    def choose(first: Any, second: Any) -> Any:
        def applied(first: Any, second: Any) -> Any:
            return apply(first, second)

        return applied if first == _LANES else None


for _pair in ((operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul")):
    _define(*_pair)


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_place(context, builder, array, *arguments), align=8)

    return _LANES(array, types.uint64), build


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _place(context, builder, array, *arguments[:2]), align=8)

    return types.void(array, types.uint64, lanes), build


@intrinsic
def first_of(_: Any, lanes: Any, number: Any) -> Any:
    """With zeros in all but the first so many."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        limit = _each(builder, arguments[1])
        inside = builder.icmp_signed("<", limit.type(list(range(LANES))), limit)
        return builder.select(inside, arguments[0], _VECTOR(None))

    return _LANES(lanes, types.int64), build


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        while (half := sums.type.count // 2) > 0:
            sums = builder.fadd(*(_picked(builder, sums, range(n, n + half)) for n in (0, half)))
        return builder.extract_element(sums, cgutils.int32_t(0))

    return types.float64(lanes), build


@inlined
def last_vector(size: int) -> int:
    """Where it begins, in a run of this size."""
    return (size - 1) & -LANES


@inlined
def product_at(array: np.ndarray, starts: np.ndarray, runs: tuple, k: int) -> Any:
    """Over as many of the `starts` as `runs` has items. Its length is known when compiling."""
    product = load(array, starts[0] + np.uint64(k))
    for run in range(1, len(runs)):
        product = product * load(array, starts[run] + np.uint64(k))
    return product


@inlined
def sum_of_products(
    array: np.ndarray, starts: np.ndarray, runs: tuple, low: int, size: int
) -> float:
    """For k in range(low, low + size)."""
    last = last_vector(size)
    sums = first_of(product_at(array, starts, runs, low + last), size - last)
    for k in range(low, low + last, LANES):
        sums = sums + product_at(array, starts, runs, k)
    return total(sums)


@inlined
def add_to_runs(array: np.ndarray, starts: np.ndarray, runs: tuple, k: int, lanes: Any) -> None:
    for run in range(len(runs)):
        place = starts[run] + np.uint64(k)
        store(array, place, load(array, place) + lanes)


def _place(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _VECTOR.as_pointer())


def _each(builder: Any, number: Any) -> Any:
    empty = ir.VectorType(number.type, LANES)(None)
    return _picked(builder, builder.insert_element(empty, number, cgutils.int32_t(0)), [0] * LANES)


def _picked(builder: Any, vector: Any, chosen: Sequence[int]) -> Any:
    return builder.shuffle_vector(
        vector, vector, ir.VectorType(cgutils.int32_t, len(chosen))(list(chosen))
    )

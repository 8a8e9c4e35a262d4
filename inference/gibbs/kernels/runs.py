"""Runs of a flat array, read as vectors. The compiler's own vector loops suit long arrays: on
twenty topics, their preamble and remainder cost more than the sum."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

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


@intrinsic
def sum_of_products(_: Any, array: Any, starts: Any, runs: Any, low: Any, size: Any) -> Any:
    """The sum over k in range(low, low + size) of the product of every `array[start + k]`, for
    as many of the `starts` as the tuple `runs` has items."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        first, length = (
            context.cast(builder, value, kind, types.intp)
            for value, kind in zip(arguments[3:], (low, size), strict=True)
        )
        listed = context.make_array(starts)(context, builder, arguments[1]).data
        own = (builder.load(builder.gep(listed, [length.type(n)])) for n in range(len(runs)))
        pointers = [
            builder.gep(data, [builder.add(builder.zext(x, length.type), first)]) for x in own
        ]

        def product(offset: Any) -> Any:
            places = (
                builder.bitcast(builder.gep(x, [offset]), _VECTOR.as_pointer()) for x in pointers
            )
            result, *others = (builder.load(place, align=8) for place in places)
            for other in others:
                result = builder.fmul(result, other)
            return result

        # The last vector comes first, without the lanes that lie beyond the end.
        last = builder.and_(builder.sub(length, length.type(1)), length.type(-LANES))
        numbers = ir.VectorType(length.type, LANES)
        left = builder.insert_element(numbers(None), builder.sub(length, last), cgutils.int32_t(0))
        inside = builder.icmp_signed(
            "<", numbers(list(range(LANES))), _lanes(builder, left, [0] * LANES)
        )
        total = cgutils.alloca_once_value(
            builder, builder.select(inside, product(last), _VECTOR(None))
        )
        with cgutils.for_range_slice(builder, length.type(0), last, length.type(LANES)) as (
            offset,
            _,
        ):
            builder.store(builder.fadd(builder.load(total), product(offset)), total)
        sums = builder.load(total)
        while (half := sums.type.count // 2) > 0:
            halves = (_lanes(builder, sums, list(range(n, n + half))) for n in (0, half))
            sums = builder.fadd(*halves)
        return builder.extract_element(sums, cgutils.int32_t(0))

    return types.float64(array, starts, runs, low, size), build


def _lanes(builder: Any, vector: Any, chosen: list[int]) -> Any:
    return builder.shuffle_vector(
        vector, vector, ir.VectorType(cgutils.int32_t, len(chosen))(chosen)
    )

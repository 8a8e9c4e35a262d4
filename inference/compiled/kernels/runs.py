"""Runs of a flat array, read as vectors. The compiler's own vector loops suit long arrays: on
twenty topics, their preamble and remainder cost more than the sum."""

from collections.abc import Sequence
from functools import reduce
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
        own = _Runs(context, builder, signature, arguments)
        total = cgutils.alloca_once_value(builder, own.last_product())
        with own.earlier() as (offset, _):
            builder.store(builder.fadd(builder.load(total), own.product(offset)), total)
        sums = builder.load(total)
        while (half := sums.type.count // 2) > 0:
            sums = builder.fadd(*(_lanes(builder, sums, range(n, n + half)) for n in (0, half)))
        return builder.extract_element(sums, cgutils.int32_t(0))

    return types.float64(array, starts, runs, low, size), build


@intrinsic
def add_products(
    _: Any, array: Any, starts: Any, runs: Any, low: Any, size: Any, out: Any, times: Any
) -> Any:
    """Add each of those products, so many `times`, to the same places of `out`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        own, factor = _Runs(context, builder, signature, arguments), _each(builder, arguments[6])
        targets = own.within(context.make_array(out)(context, builder, arguments[5]).data)

        def add(offset: Any, product: Any) -> None:
            scaled = builder.fmul(product, factor)
            for place in (own.vector(target, offset) for target in targets):
                builder.store(builder.fadd(builder.load(place, align=8), scaled), place, align=8)

        with own.earlier() as (offset, _):
            add(offset, own.product(offset))
        add(own.last, own.last_product())

    return types.void(array, starts, runs, low, size, out, times), build


class _Runs:
    """Writes the instructions that both share, from their first five arguments."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder, kinds, whole = builder, signature.args, cgutils.intp_t
        data, listed = (
            context.make_array(kinds[n])(context, builder, arguments[n]).data for n in (0, 1)
        )
        low, self.size = (context.cast(builder, arguments[n], kinds[n], types.intp) for n in (3, 4))
        starts = (builder.load(builder.gep(listed, [whole(n)])) for n in range(len(kinds[2])))
        self.starts = [builder.add(builder.zext(start, whole), low) for start in starts]
        self.sources = self.within(data)
        #: Where the last vector begins.
        self.last = builder.and_(builder.sub(self.size, whole(1)), whole(-LANES))

    def within(self, data: Any) -> list:
        return [self.builder.gep(data, [start]) for start in self.starts]

    def vector(self, run: Any, offset: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(run, [offset]), _VECTOR.as_pointer())

    def product(self, offset: Any) -> Any:
        vectors = (self.builder.load(self.vector(run, offset), align=8) for run in self.sources)
        return reduce(self.builder.fmul, vectors)

    def last_product(self) -> Any:
        """With zeros in the lanes that lie beyond the end."""
        left = _each(self.builder, self.builder.sub(self.size, self.last))
        inside = self.builder.icmp_signed("<", left.type(list(range(LANES))), left)
        return self.builder.select(inside, self.product(self.last), _VECTOR(None))

    def earlier(self) -> Any:
        """A loop over the other vectors."""
        return cgutils.for_range_slice(
            self.builder, cgutils.intp_t(0), self.last, cgutils.intp_t(LANES)
        )


def _each(builder: Any, number: Any) -> Any:
    first = builder.insert_element(
        ir.VectorType(number.type, LANES)(None), number, cgutils.int32_t(0)
    )
    return _lanes(builder, first, [0] * LANES)


def _lanes(builder: Any, vector: Any, chosen: Sequence[int]) -> Any:
    return builder.shuffle_vector(
        vector, vector, ir.VectorType(cgutils.int32_t, len(chosen))(list(chosen))
    )

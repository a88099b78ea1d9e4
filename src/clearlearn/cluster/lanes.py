"""Sixteen float32 numbers as one value in a kernel, which LLVM maps to the machine's vectors.

Numba vectorises only an innermost loop, and so cannot keep a block of sums in registers. The cache
of ``distances`` does not see edits here.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

LANES = 16
_VECTOR, _INDEX = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)


class LanesType(types.Type):
    """Numba's name for such a value."""


_LANES = LanesType("Lanes")
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """The number in every lane."""
    return _LANES(types.float32), lambda _, builder, __, given: _repeated(builder, given[0], LANES)


@intrinsic
def load(_: Any, line: Any) -> Any:
    """The first 16 numbers of an array."""

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.load(_start(context, builder, line, given[0], LANES), align=4)

    return _LANES(line), generate


@intrinsic
def store(_: Any, line: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        builder.store(given[1], _start(context, builder, line, given[0], LANES), align=4)

    return types.void(line, lanes), generate


@intrinsic
def plus_product(_: Any, total: Any, a: Any, b: Any) -> Any:
    """total + a · b."""

    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        product = builder.fmul(given[1], given[2], flags=["contract"])
        return builder.fadd(given[0], product, flags=["contract"])

    return _LANES(total, a, b), generate


@intrinsic
def if_less(_: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    """Lane by lane, ``yes if a < b else no``."""

    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *given[:2]), *given[2:])

    return _LANES(a, b, yes, no), generate


@intrinsic
def turn(_: Any, rows: Any, start: Any, origin: Any, unit: Any, out: Any, lane: Any) -> Any:
    """out[j, lane + r] = (rows[r][j] − origin[j]) · unit, for four r and four j from ``start``."""

    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        def four(kind: Any, array: Any) -> Any:
            cells = builder.load(_start(context, builder, kind, array, 4, given[1]), align=4)
            return builder.fpext(cells, ir.VectorType(ir.DoubleType(), 4))

        middle, scale, lines = four(origin, given[2]), _repeated(builder, given[3], 4), []
        for row in cgutils.unpack_tuple(builder, given[0]):
            scaled = builder.fmul(builder.fsub(four(rows.dtype, row), middle), scale)
            lines.append(builder.fptrunc(scaled, ir.VectorType(ir.FloatType(), 4)))
        halves = [ir.VectorType(_INDEX, 4)(order) for order in ([0, 4, 1, 5], [2, 6, 3, 7])]
        for _ in range(2):  # interleaving twice transposes
            lines = [builder.shuffle_vector(*lines[r::2], half) for r in (0, 1) for half in halves]
        corner = builder.add(builder.mul(given[1], given[1].type(LANES)), given[5])
        for j, line in enumerate(lines):
            offset = builder.add(corner, corner.type(j * LANES))
            builder.store(line, _start(context, builder, out, given[4], 4, offset), align=4)

    return types.void(rows, types.int64, origin, unit, out, types.int64), generate


def _start(context: Any, builder: Any, kind: Any, array: Any, count: int, skip: Any = None) -> Any:
    """A pointer to so many of a contiguous array's numbers."""
    data = context.make_array(kind)(context, builder, array).data
    first = data if skip is None else builder.gep(data, [skip])
    return builder.bitcast(
        first, ir.VectorType(context.get_data_type(kind.dtype), count).as_pointer()
    )


def _repeated(builder: Any, number: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, count)(None), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, count)(None))

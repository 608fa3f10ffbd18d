"""Eight floats as one value, for kernels that solve eight small problems side by side.

Numba vectorises long loops only, and a Kalman filter's are short. With these values a kernel is
written as for one problem. LLVM splits them to fit the registers of the processor at hand.

Arrays are contiguous float64 with `LANES` as their last axis. ``load(a, i, j)`` is ``a[i, j, :]``,
``store(a, i, j, value)`` sets it, and + − × / take a lane value on the left and a lane value or a
float on the right. Indices are not checked. After an edit here, delete numba's cache.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, kind: Any, array: Any, i: Any, j: Any) -> Any:
    fields = context.make_array(kind)(context, builder, array)
    offset = builder.add(builder.mul(i, builder.extract_value(fields.shape, 1)), j)
    return builder.gep(builder.bitcast(fields.data, _VECTOR.as_pointer()), [offset])


@intrinsic
def load(_: Any, array: Any, i: Any, j: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=8)

    return _lanes(array, types.intp, types.intp), emit


@intrinsic
def store(_: Any, array: Any, i: Any, j: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, array, *args[:3]), align=8)

    return types.void(array, types.intp, types.intp, _lanes), emit


def _define(instruction: str, function: Callable[..., Any]) -> None:
    @type_callable(function)
    def result(_: Any) -> Any:
        return lambda left, right: _lanes if left == _lanes else None

    @lower_builtin(function, _Lanes, _Lanes)
    @lower_builtin(function, _Lanes, types.float64)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = args
        if signature.args[1] != _lanes:
            first = builder.insert_element(left, right, ir.IntType(32)(0))
            right = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        return getattr(builder, instruction)(left, right)


_define("fadd", operator.add)
_define("fadd", operator.iadd)
_define("fsub", operator.sub)
_define("fsub", operator.isub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)

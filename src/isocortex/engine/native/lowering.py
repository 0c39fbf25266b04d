"""Teach Numba the words of `lanes`, as LLVM vector instructions or, on a GPU, as those on one value."""

import operator
import platform
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from isocortex.engine.native import lanes
from isocortex.engine.native.lanes import WIDTH

I1, I32, I64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)
# Fusing a multiply into an add is allowed; reordering sums and assuming away NaN are not.
FLAGS = ("contract",)
LONGEST_HORNER = 4
GLOBAL_SPACE = 1


class LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


MASK = LanesType(types.boolean)


def element_type(manager: Any, kind: LanesType) -> ir.Type:
    return I1 if kind == MASK else manager.lookup(kind.dtype).get_value_type()


@register_model(LanesType)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(element_type(manager, kind), WIDTH))


def is_on_card(builder: ir.IRBuilder) -> bool:
    return builder.module.triple.startswith("nvptx")


def as_pointer(builder: ir.IRBuilder, address: ir.Value, pointer: ir.Type) -> ir.Value:
    """A GPU reads faster through a pointer that is known to be to its main memory."""
    if not is_on_card(builder):
        return builder.inttoptr(address, pointer)
    return builder.addrspacecast(builder.inttoptr(address, pointer.pointee.as_pointer(GLOBAL_SPACE)), pointer)


class Site:
    """One call being lowered, with the instructions that several words share."""

    def __init__(self, context: Any, builder: ir.IRBuilder, call: Any, values: list[ir.Value]) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.kinds, self.result = call.args, call.return_type
        self.is_single = is_on_card(builder)

    def many(self, element: ir.Type) -> ir.Type:
        return element if self.is_single else ir.VectorType(element, WIDTH)

    def alignment(self) -> int | None:
        return None if self.is_single else 4

    def vector(self, kind: LanesType) -> ir.VectorType:
        return self.context.get_value_type(kind)

    def integer(self, index: int) -> ir.Value:
        return self.context.cast(self.builder, self.values[index], self.kinds[index], types.int64)

    def splat(self, scalar: ir.Value) -> ir.Value:
        if self.is_single:
            return scalar
        empty = ir.Constant(ir.VectorType(scalar.type, WIDTH), ir.Undefined)
        first = self.builder.insert_element(empty, scalar, I32(0))
        return self.builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(I32, WIDTH), None))

    def convert(self, value: ir.Value, kind: types.Type, wanted: LanesType) -> ir.Value:
        if not isinstance(kind, LanesType):
            return self.splat(self.context.cast(self.builder, value, kind, wanted.dtype))
        if kind == wanted:
            return value
        widen = kind.dtype.bitwidth < wanted.dtype.bitwidth
        if isinstance(kind.dtype, types.Integer) and isinstance(wanted.dtype, types.Integer):
            return (self.builder.sext if widen else self.builder.trunc)(value, self.vector(wanted))
        if isinstance(kind.dtype, types.Integer):
            return self.builder.sitofp(value, self.vector(wanted))
        return (self.builder.fpext if widen else self.builder.fptrunc)(value, self.vector(wanted))

    def lanes(self, index: int, wanted: LanesType) -> ir.Value:
        return self.convert(self.values[index], self.kinds[index], wanted)

    def compare(self, symbol: str, kind: LanesType, first: ir.Value, second: ir.Value) -> ir.Value:
        if isinstance(kind.dtype, types.Integer):
            return (self.builder.icmp_signed if kind.dtype in types.signed_domain else self.builder.icmp_unsigned)(
                symbol, first, second
            )
        return (self.builder.fcmp_unordered if symbol == "!=" else self.builder.fcmp_ordered)(symbol, first, second)

    def place(self, offset: ir.Value | None = None) -> ir.Value:
        """The address named by the first two arguments, as a pointer to lanes."""
        start = self.integer(1) if offset is None else self.builder.add(self.integer(1), offset)
        element = self.builder.gep(self.values[0], [start])
        return self.builder.bitcast(element, self.vector(pointee(self.kinds[0])).as_pointer())

    def first_lanes(self, index: int) -> ir.Value:
        numbers = ir.Constant(ir.VectorType(I32, WIDTH), list(range(WIDTH)))
        return self.builder.icmp_signed("<", numbers, self.splat(self.builder.trunc(self.integer(index), I32)))

    def intrinsic(self, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
        kind = ir.FunctionType(result, [value.type for value in values])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), values)


def pointee(pointer: Any, *_: types.Type) -> LanesType:
    return LanesType(pointer.dtype)


def first_lanes_type(*kinds: types.Type) -> LanesType | None:
    return next((kind for kind in kinds if isinstance(kind, LanesType)), None)


def returning(kind: types.Type) -> Callable[..., types.Type]:
    return lambda *_: kind


def suffix(kind: LanesType) -> str:
    return f"v{WIDTH}{'f' if isinstance(kind.dtype, types.Float) else 'i'}{kind.dtype.bitwidth}"


def word(
    function: Any, result: Callable[..., Any], patterns: tuple = ((types.VarArg(types.Any),),), literal: bool = False
) -> Callable:
    """Register a lowering. `result` maps argument types to the result type, or to None if they are not ours."""

    @infer_global(function)
    class Template(AbstractTemplate):
        prefer_literal = literal

        def generic(self, kinds: tuple, keywords: dict) -> Any:
            kind = result(*kinds)
            return None if kind is None else signature(kind, *kinds)

    def register(generate: Callable[[Site], Any]) -> Callable[[Site], Any]:
        def lower(context: Any, builder: ir.IRBuilder, call: Any, values: list[ir.Value]) -> ir.Value:
            value = generate(Site(context, builder, call, values))
            return context.get_dummy_value() if call.return_type == types.void else value

        for pattern in patterns:
            lower_builtin(function, *pattern)(lower)
        return generate

    return register


EITHER_SIDE = ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType))


def arithmetic(name: str, on_floats: str, on_integers: str) -> None:
    def generate(site: Site) -> ir.Value:
        operands = site.lanes(0, site.result), site.lanes(1, site.result)
        if isinstance(site.result.dtype, types.Float):
            return getattr(site.builder, on_floats)(*operands, flags=FLAGS)
        return getattr(site.builder, on_integers)(*operands)

    for function in (getattr(operator, name), getattr(operator, f"i{name.rstrip('_')}")):
        word(function, first_lanes_type, EITHER_SIDE)(generate)


def comparison(function: Any, symbol: str) -> None:
    @word(function, lambda *kinds: first_lanes_type(*kinds) and MASK, EITHER_SIDE)
    def generate(site: Site) -> ir.Value:
        kind: Any = first_lanes_type(*site.kinds)
        return site.compare(symbol, kind, site.lanes(0, kind), site.lanes(1, kind))


def extreme(function: Any, symbol: str) -> None:
    @word(function, first_lanes_type)
    def generate(site: Site) -> ir.Value:
        first, second = site.lanes(0, site.result), site.lanes(1, site.result)
        return site.builder.select(site.compare(symbol, site.result, first, second), first, second)


def elementwise(function: Any, name: str) -> None:
    @word(function, first_lanes_type, ((LanesType,),))
    def generate(site: Site) -> ir.Value:
        # NVVM has few of LLVM's intrinsics, but its own library has these.
        of_card = f"__nv_{name}{'' if site.result.dtype == types.float64 else 'f'}"
        function = of_card if site.is_single else f"llvm.{name}.{suffix(site.result)}"
        return site.intrinsic(function, site.values[0].type, site.values[0])


arithmetic("add", "fadd", "add")
arithmetic("sub", "fsub", "sub")
arithmetic("mul", "fmul", "mul")
arithmetic("truediv", "fdiv", "")
arithmetic("and_", "", "and_")
arithmetic("or_", "", "or_")
arithmetic("xor", "", "xor")
arithmetic("rshift", "", "lshr")
comparison(operator.lt, "<")
comparison(operator.le, "<=")
comparison(operator.gt, ">")
comparison(operator.ge, ">=")
comparison(operator.ne, "!=")
extreme(lanes.minimum, "<")
extreme(lanes.maximum, ">")
elementwise(abs, "fabs")
elementwise(lanes.floor, "floor")
elementwise(lanes.sqrt, "sqrt")


@word(operator.neg, first_lanes_type, ((LanesType,),))
def _negative(site: Site) -> ir.Value:
    # NVVM has no instruction for this.
    return (
        site.builder.fsub(site.values[0].type(-0.0), site.values[0])
        if site.is_single
        else site.builder.fneg(site.values[0])
    )


@word(lanes.advance, lambda pointer, _: pointer)
def _advance(site: Site) -> ir.Value:
    return site.builder.gep(site.values[0], [site.integer(1)])


@word(lanes.as_ints, returning(types.CPointer(types.int32)))
def reinterpret(site: Site) -> ir.Value:
    return site.builder.bitcast(site.values[0], site.context.get_value_type(site.result))


@word(lanes.doubles_at, returning(types.CPointer(types.float64)))
@word(lanes.longs_at, returning(types.CPointer(types.int64)))
def pointer_at(site: Site) -> ir.Value:
    return as_pointer(site.builder, site.integer(0), site.context.get_value_type(site.result))


@word(lanes.load, pointee)
def load(site: Site) -> ir.Value:
    return site.builder.load(site.place(), align=site.alignment())


@word(lanes.load_first, pointee)
def _load_first(site: Site) -> ir.Value:
    vector = site.vector(site.result)
    name = f"llvm.masked.load.{suffix(site.result)}.p0"
    return site.intrinsic(name, vector, site.place(), I32(4), site.first_lanes(2), ir.Constant(vector, None))


@word(lanes.store, returning(types.void))
def store(site: Site) -> None:
    site.builder.store(site.lanes(2, pointee(site.kinds[0])), site.place(), align=site.alignment())


@word(lanes.store_first, returning(types.void))
def _store_first(site: Site) -> None:
    kind = pointee(site.kinds[0])
    name = f"llvm.masked.store.{suffix(kind)}.p0"
    site.intrinsic(name, ir.VoidType(), site.lanes(2, kind), site.place(), I32(4), site.first_lanes(3))


def each_type(pointer: Any, start: Any, stride: Any, count: Any) -> types.Type:
    return types.BaseTuple.from_types([pointee(pointer)] * count.literal_value)


@word(lanes.load_each, each_type, literal=True)
def load_each(site: Site) -> ir.Value:
    places = [site.place(site.builder.mul(site.integer(2), I64(index))) for index in range(len(site.result))]
    return site.context.make_tuple(
        site.builder, site.result, [site.builder.load(place, align=site.alignment()) for place in places]
    )


@word(lanes.store_each, returning(types.void))
def store_each(site: Site) -> None:
    for index, kind in enumerate(site.kinds[3]):
        value = site.convert(site.builder.extract_value(site.values[3], index), kind, pointee(site.kinds[0]))
        site.builder.store(value, site.place(site.builder.mul(site.integer(2), I64(index))), align=site.alignment())


@word(lanes.like, lambda _, template: LanesType(template.dtype))
def _like(site: Site) -> ir.Value:
    return site.lanes(0, site.result)


@word(lanes.is_double, returning(types.boolean))
def _is_double(site: Site) -> ir.Value:
    return I1(site.kinds[0].dtype == types.float64)


@word(lanes.where, lambda _, *choices: first_lanes_type(*choices))
def _where(site: Site) -> ir.Value:
    return site.builder.select(site.values[0], site.lanes(1, site.result), site.lanes(2, site.result))


@word(lanes.polynomial, first_lanes_type)
def _polynomial(site: Site) -> ir.Value:
    terms = [
        site.convert(site.builder.extract_value(site.values[1], index), kind, site.result)
        for index, kind in enumerate(site.kinds[1])
    ]
    power = site.values[0]

    def line(constant: ir.Value, slope: ir.Value) -> ir.Value:
        return site.builder.fadd(site.builder.fmul(slope, power, flags=FLAGS), constant, flags=FLAGS)

    # Estrin's scheme pairs the terms of a long polynomial, so that its multiplications need not wait for each other.
    while len(terms) > LONGEST_HORNER:
        terms = [line(*terms[at : at + 2]) if at + 1 < len(terms) else terms[at] for at in range(0, len(terms), 2)]
        power = site.builder.fmul(power, power, flags=FLAGS)
    value = terms.pop()
    for term in reversed(terms):
        value = line(term, value)
    return value


def float_format(site: Site) -> tuple[ir.IntType, int, int]:
    """The integer of equal width, the bits of the fraction, and the exponent's bias."""
    return (I64, 52, 1023) if site.result.dtype == types.float64 else (I32, 23, 127)


@word(lanes.power_of_two, first_lanes_type)
def _power_of_two(site: Site) -> ir.Value:
    integer, fraction, bias = float_format(site)
    # Adding 2**fraction leaves the biased exponent in the low bits, with no conversion instruction.
    shifted = site.builder.fadd(site.values[0], site.values[0].type(2.0**fraction + bias))
    raw = site.builder.bitcast(shifted, site.many(integer))
    return site.builder.bitcast(site.builder.shl(raw, site.splat(integer(fraction))), site.values[0].type)


@word(lanes.exponent, first_lanes_type)
def _exponent(site: Site) -> ir.Value:
    integer, fraction, bias = float_format(site)
    raw = site.builder.bitcast(site.values[0], site.many(integer))
    field = site.builder.trunc(site.builder.lshr(raw, site.splat(integer(fraction))), site.many(I32))
    return site.builder.sitofp(site.builder.sub(field, site.splat(I32(bias))), site.values[0].type)


@word(lanes.total, lambda values: values.dtype)
def _total(site: Site) -> ir.Value:
    if site.is_single:
        return site.values[0]
    value, half = site.values[0], WIDTH // 2
    add = site.builder.add if isinstance(site.result, types.Integer) else site.builder.fadd
    while half:
        low, high = (ir.Constant(ir.VectorType(I32, half), list(range(at, at + half))) for at in (0, half))
        halves = (site.builder.shuffle_vector(value, value, chosen) for chosen in (low, high))
        value, half = add(*halves), half // 2
    return site.builder.extract_element(value, I32(0))


@word(lanes.pair_products, first_lanes_type)
def _pair_products(site: Site) -> ir.Value:
    # LLVM knows this pattern as one instruction.
    builder, halves, wide = site.builder, ir.VectorType(ir.IntType(16), 2 * WIDTH), ir.VectorType(I32, 2 * WIDTH)
    products = builder.mul(*(builder.sext(builder.bitcast(site.lanes(at, site.result), halves), wide) for at in (0, 1)))
    picks = (ir.Constant(ir.VectorType(I32, WIDTH), list(range(odd, 2 * WIDTH, 2))) for odd in (0, 1))
    return builder.add(*(builder.shuffle_vector(products, products, each) for each in picks))


@word(lanes.bits, returning(types.int64))
def _bits(site: Site) -> ir.Value:
    mask = site.values[0] if site.is_single else site.builder.bitcast(site.values[0], ir.IntType(WIDTH))
    return site.builder.zext(mask, I64)


@word(lanes.lanes_set, returning(MASK))
def _lanes_set(site: Site) -> ir.Value:
    return site.builder.bitcast(site.builder.trunc(site.integer(0), ir.IntType(WIDTH)), site.vector(MASK))


@word(lanes.count_bits, returning(types.int64))
def _count_bits(site: Site) -> ir.Value:
    return site.builder.ctpop(site.integer(0))


@word(lanes.lowest_bit, returning(types.int64))
def _lowest_bit(site: Site) -> ir.Value:
    return site.builder.cttz(site.integer(0), I1(0))


@word(lanes.prefetch, returning(types.void))
def _prefetch(site: Site) -> None:
    place = site.builder.bitcast(site.place(), cgutils.voidptr_t)
    site.intrinsic("llvm.prefetch.p0", ir.VoidType(), place, I32(0), I32(3), I32(1))


@word(lanes.publish, returning(types.void))
def _publish(site: Site) -> None:
    site.builder.store_atomic(site.integer(2), site.builder.gep(site.values[0], [site.integer(1)]), "release", 8)


@word(lanes.observe, returning(types.int64))
def _observe(site: Site) -> ir.Value:
    return site.builder.load_atomic(site.builder.gep(site.values[0], [site.integer(1)]), "acquire", 8)


@word(lanes.pause, returning(types.void), ((),))
def _pause(site: Site) -> None:
    if platform.machine().lower() in ("x86_64", "amd64"):
        site.intrinsic("llvm.x86.sse2.pause", ir.VoidType())


@word(lanes.ticks, returning(types.int64), ((),))
def _ticks(site: Site) -> ir.Value:
    return site.intrinsic("llvm.readcyclecounter", I64)


@word(lanes.call, returning(types.int64))
def _call(site: Site) -> ir.Value:
    arguments = site.values[1:]
    function = ir.FunctionType(I64, [argument.type for argument in arguments])
    return site.builder.call(site.builder.inttoptr(site.integer(0), function.as_pointer()), arguments)

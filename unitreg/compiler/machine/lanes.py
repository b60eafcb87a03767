"""A row of numbers in vector registers, with Python's operators writing the LLVM instructions."""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import llvmlite.binding as llvm
from llvmlite import ir

LANES = 32
"""Rows per tile: four 512-bit registers, whose independent chains hide the latency of exp and log."""

DOUBLE, INTEGER, POINTER = ir.DoubleType(), ir.IntType(64), ir.PointerType()
DOUBLES, INTEGERS = ir.VectorType(DOUBLE, LANES), ir.VectorType(INTEGER, LANES)

_compiling = threading.Lock()
_engines: list[llvm.ExecutionEngine] = []  # an engine owns its machine code


def _operator(
    on_doubles: str, on_integers: str, reflected: bool = False
) -> Callable[["Lanes", "Lanes | float"], "Lanes"]:
    def method(self: "Lanes", other: "Lanes | float") -> "Lanes":
        operands = (self.value, self.like(other).value)[:: -1 if reflected else 1]
        if self.value.type.element == DOUBLE:
            return Lanes(self.code, getattr(self.code, on_doubles)(*operands, flags=("contract",)))
        return Lanes(self.code, getattr(self.code, on_integers)(*operands))

    return method


@dataclass(frozen=True, eq=False)
class Lanes:
    """A vector of doubles, integers or truth values. Arithmetic is IEEE's, with fused multiply-adds allowed."""

    code: "Code"
    value: ir.Value

    __add__ = __radd__ = _operator("fadd", "add")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", reflected=True)
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __truediv__, __rtruediv__ = _operator("fdiv", ""), _operator("fdiv", "", reflected=True)
    __and__, __lshift__, __rshift__ = _operator("", "and_"), _operator("", "shl"), _operator("", "ashr")

    def like(self, other: "Lanes | float") -> "Lanes":
        return other if isinstance(other, Lanes) else Lanes(self.code, _Splat(self.value.type, other))

    def compare(self, relation: str, other: "Lanes | float") -> "Lanes":
        """False where either side is NaN, except for "!=", as in NumPy."""
        method = self.code.fcmp_unordered if relation == "!=" else self.code.fcmp_ordered
        method = method if self.value.type.element == DOUBLE else self.code.icmp_signed
        return Lanes(self.code, method(relation, self.value, self.like(other).value))

    def choose(self, yes: "Lanes | float", no: "Lanes | float") -> "Lanes":
        yes, no = (self.code.number(side) if not isinstance(side, Lanes) else side for side in (yes, no))
        return Lanes(self.code, self.code.select(self.value, yes.value, no.value))

    def if_all(self, usual: Callable[[], "Lanes"], general: Callable[[], "Lanes"]) -> "Lanes":
        """`usual()` if every lane is true, and otherwise `general()`. Only the one chosen is run."""
        code, outcomes = self.code, []
        with code.if_else(code.invoke(f"llvm.vector.reduce.and.v{LANES}i1", ir.IntType(1), [self.value]), True) as arms:
            for arm, way in zip(arms, (usual, general), strict=True):
                with arm:
                    outcomes.append((way().value, code.block))
        result = code.phi(DOUBLES)
        for value, block in outcomes:
            result.add_incoming(value, block)
        return Lanes(code, result)

    def reinterpreted(self) -> "Lanes":
        """The bits of doubles as integers, or the reverse."""
        return Lanes(self.code, self.code.bitcast(self.value, INTEGERS if self.value.type == DOUBLES else DOUBLES))

    def intrinsic(self, name: str, *others: "Lanes") -> "Lanes":
        operands = [self.value, *(other.value for other in others)]
        return Lanes(self.code, self.code.invoke(f"llvm.{name}.v{LANES}f64", DOUBLES, operands))

    def folded(self, width: int) -> "Lanes":
        """The sums of all the lanes that are `width` apart."""
        if self.value.type.count <= width:
            return self
        half = self.value.type.count // 2
        masks = (ir.Constant(ir.VectorType(ir.IntType(32), half), list(range(s, s + half))) for s in (0, half))
        low, high = (Lanes(self.code, self.code.shuffle_vector(self.value, self.value, mask)) for mask in masks)
        return (low + high).folded(width)


class _Splat(ir.Constant):
    """One number in every lane, in LLVM's short notation: listing the lanes would slow parsing."""

    def __init__(self, kind: ir.Type, number: float) -> None:
        self.type, self.constant = kind, number

    def _get_reference(self) -> str:
        number = float(self.constant) if self.type.element == DOUBLE else int(self.constant)
        return f"splat ({ir.Constant(self.type.element, number)})"


class Code(ir.IRBuilder):
    """A C function being written. Memory is addressed in 8-byte words."""

    def __init__(self, returns: ir.Type, arguments: Sequence[ir.Type]) -> None:
        function = ir.Function(ir.Module(), ir.FunctionType(returns, arguments), "entry")
        super().__init__(function.append_basic_block())

    def number(self, number: float, kind: ir.Type = DOUBLES) -> Lanes:
        return Lanes(self, _Splat(kind, number))

    def splat(self, scalar: ir.Value) -> Lanes:
        kind, zero = (ir.VectorType(scalar.type, LANES), ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))
        first = self.insert_element(kind(ir.Undefined), scalar, INTEGER(0))
        return Lanes(self, self.shuffle_vector(first, first, zero))

    def at(self, pointer: ir.Value, words: int | ir.Value) -> ir.Value:
        return self.gep(pointer, [INTEGER(words) if isinstance(words, int) else words], source_etype=DOUBLE)

    def read(self, pointer: ir.Value, kind: ir.Type = DOUBLE) -> ir.Value:
        return self.load(pointer, typ=kind, align=8)

    def read_lanes(self, pointer: ir.Value, kind: ir.Type = DOUBLES) -> Lanes:
        return Lanes(self, self.read(pointer, kind))

    def write(self, pointer: ir.Value, value: Lanes | ir.Value) -> None:
        self.store(value.value if isinstance(value, Lanes) else value, pointer, align=8)

    def increase(self, pointer: ir.Value, value: Lanes | ir.Value) -> None:
        value = value.value if isinstance(value, Lanes) else value
        self.write(pointer, self.fadd(self.read(pointer, value.type), value, flags=("contract",)))

    def prefetch(self, pointer: ir.Value) -> None:
        """Start loading a row of lanes that will be read soon. ir.Value address is harmless."""
        for_reading_data = [ir.IntType(32)(flag) for flag in (0, 3, 1)]
        for line in range(0, LANES, 8):
            self.invoke("llvm.prefetch.p0", ir.VoidType(), [self.at(pointer, line), *for_reading_data])

    def reserve(self, words: int | ir.Value) -> ir.Value:
        """Stack space. A fixed amount is taken once, on entry; any other must be asked for outside loops."""
        if isinstance(words, int):
            with self.goto_entry_block():
                return self.reserve(INTEGER(words))
        space = self.alloca(DOUBLE, words)
        space.align, space.type = 64, POINTER
        return space

    def invoke(self, name: str, returns: ir.Type, arguments: Sequence[ir.Value]) -> ir.Value:
        signature = ir.FunctionType(returns, [argument.type for argument in arguments])
        return self.call(self.module.globals.get(name) or ir.Function(self.module, signature, name), arguments)

    def call_address(self, address: ir.Value, returns: ir.Type, arguments: Sequence[ir.Value]) -> ir.Value:
        signature = ir.FunctionType(returns, [argument.type for argument in arguments])
        return self.call(self.inttoptr(address, ir.PointerType(signature)), arguments)

    @contextmanager
    def loop(self, stop: int | ir.Value, start: int | ir.Value = 0, step: int = 1) -> Iterator[ir.Value]:
        """`for index in range(start, stop, step)`."""
        start, stop = (INTEGER(end) if isinstance(end, int) else end for end in (start, stop))
        before = self.block
        head, body, after = (self.append_basic_block() for _ in range(3))
        self.branch(head)
        self.position_at_end(head)
        index = self.phi(INTEGER)
        index.add_incoming(start, before)
        self.cbranch(self.icmp_signed("<", index, stop), body, after)
        self.position_at_end(body)
        yield index
        index.add_incoming(self.add(index, INTEGER(step)), self.block)
        self.branch(head)
        self.position_at_end(after)

    def compile(self) -> int:
        """The address of the function's machine code, which stays for the life of the process."""
        with _compiling:
            target = _target_machine()
            module = llvm.parse_assembly(str(self.module), llvm.create_context())
            module.triple, module.data_layout = target.triple, str(target.target_data)
            module.verify()
            builder = llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(speed_level=1))
            builder.getModulePassManager().run(module, builder)
            _engines.append(llvm.create_mcjit_compiler(module, target))
            _engines[-1].finalize_object()
            return _engines[-1].get_function_address("entry")


def _target_machine() -> llvm.TargetMachine:
    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu=name, features=features, opt=2, jit=True)


@functools.cache
def _processor() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    if name := os.environ.get("UNITREG_CPU"):  # an older processor's instructions, such as haswell's or x86-64's
        return name, ""
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()

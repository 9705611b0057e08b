"""Finds how often each block of a compiled shader runs, by interpreting the NIR that Mesa prints.

Only what decides a branch is computed, for many invocations at once. Buffers read as zeros.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Words = NDArray[Any]
"""One 32-bit value, or one flag, for each invocation."""


def saturating_add(a: Words, b: Words) -> Words:
    bounds = np.iinfo(a.dtype)
    total: Words = np.clip(a.astype(np.int64) + b, bounds.min, bounds.max).astype(a.dtype)
    return total


# Each takes its operands as the type that its letter names: i, u or f.
OPERATIONS: dict[str, Callable[..., Words]] = {
    "add": np.add,
    "add_sat": saturating_add,
    "sub": np.subtract,
    "mul": np.multiply,
    "neg": np.negative,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shl": lambda a, b: a << (b & 31),
    "shr": lambda a, b: a >> (b & 31),
    "eq32": np.equal,
    "ne32": np.not_equal,
    "neu32": np.not_equal,
    "lt32": np.less,
    "ge32": np.greater_equal,
    "fma": lambda a, b, c: (a.astype(np.float64) * b + c).astype(np.float32),
    "rcp": np.reciprocal,
    "floor": np.floor,
    "trunc": np.trunc,
    "ceil": np.ceil,
    "2f32": lambda a: a.astype(np.float32),
    "2i32": lambda a: a.astype(np.int32),
    "2u32": lambda a: a.astype(np.int64).astype(np.uint32),
}
TYPES = {"i": np.int32, "u": np.uint32, "f": np.float32}
ON_BITS: dict[str, Callable[..., Words]] = {
    "mov": lambda a: a,
    "b2i32": lambda a: a & 1,
    "b32csel": lambda a, b, c: np.where(a != 0, b, c),
    "extract_u8": lambda a, b: (a >> (8 * b)) & 0xFF,
    "extract_u16": lambda a, b: (a >> (16 * b)) & 0xFFFF,
    "insert_u16": lambda a, b: (a & 0xFFFF) << (16 * b),
}


@dataclass
class Instruction:
    name: int
    operation: str
    operands: list[tuple[int, int]]
    """The name and the component of each."""
    text: str


@dataclass
class Block:
    number: int
    instructions: list[Instruction] = field(default_factory=list)
    jump: str = ""


@dataclass
class Branch:
    condition: tuple[int, int]
    taken: list["Node"]
    otherwise: list["Node"]


@dataclass
class Loop:
    body: list["Node"]


Node = Block | Branch | Loop


def operands_in(text: str) -> list[tuple[int, int]]:
    return [(int(name), "xyzw".index(part or "x")) for name, part in re.findall(r"%(\d+)(?:\.([xyzw]))?", text)]


class Shader:
    def __init__(self, listing: str) -> None:
        self.group = [int(size) for size in re.findall(r"workgroup_size: (\d+), (\d+), (\d+)", listing)[0]]
        self.blocks: list[Block] = []
        self.conditions: list[int] = []
        self.body = self.parse(line.strip() for line in listing.split("impl main {\n")[1].splitlines())
        # The last block only ends the function, and has no code.
        self.blocks.pop()
        self.body.pop()
        self.keep_what_branches_need()

    def parse(self, lines: Iterator[str]) -> list[Node]:
        nodes: list[Node] = []
        for line in lines:
            if line.startswith("}"):
                break
            if line.startswith("block b"):
                self.blocks.append(Block(len(self.blocks)))
                nodes.append(self.blocks[-1])
            elif line.startswith("loop {"):
                nodes.append(Loop(self.parse(lines)))
            elif line.startswith("if "):
                self.conditions.append(operands_in(line)[0][0])
                nodes.append(Branch(operands_in(line)[0], self.parse(lines), self.parse(lines)))
            elif line in ("break", "continue"):
                self.blocks[-1].jump = line
            elif match := re.match(r"\S+ +%(\d+) = @?(\w+)(.*)", line):
                self.blocks[-1].instructions.append(
                    Instruction(int(match[1]), match[2], operands_in(match[3]), match[3])
                )
        return nodes

    def keep_what_branches_need(self) -> None:
        by_name = {step.name: step for block in self.blocks for step in block.instructions}
        needed: set[int] = set()
        pending = list(self.conditions)
        while pending:
            name = pending.pop()
            if name not in needed:
                needed.add(name)
                if by_name[name].operation not in ("load_global", "load_ssbo"):
                    pending += [operand for operand, _ in by_name[name].operands]
        for block in self.blocks:
            block.instructions = [step for step in block.instructions if step.name in needed]


class Run:
    """Runs the invocations with these global ids, of which each `warp` in a row move together."""

    def __init__(self, shader: Shader, ids: Words, uniforms: list[int], warp: int) -> None:
        self.ids, self.warp, self.size = ids.astype(np.uint32), warp, ids.shape[1]
        self.uniforms = np.array([*uniforms, 0, 0, 0], np.int32).view(np.uint32)
        self.values: dict[int, list[Words]] = {}
        self.came_from = np.zeros(self.size, np.int32)
        self.left_loop = np.zeros(self.size, bool)
        self.continued = np.zeros(self.size, bool)
        self.invocations = np.zeros(len(shader.blocks))
        """For each block, how many invocations ran it, each time counted."""
        self.lanes = np.zeros(len(shader.blocks))
        """The same, with the idle invocations of every warp that ran it."""
        with np.errstate(all="ignore"):
            self.execute(shader.body, np.ones(self.size, bool))

    def execute(self, nodes: list[Node], active: Words) -> Words:
        """Returns the invocations that reach the end."""
        for node in nodes:
            if not active.any():
                break
            if isinstance(node, Block):
                active = self.execute_block(node, active)
            elif isinstance(node, Branch):
                taken = self.read(node.condition) != 0
                active = self.execute(node.taken, active & taken) | self.execute(node.otherwise, active & ~taken)
            else:
                outer = self.left_loop, self.continued
                self.left_loop = np.zeros(self.size, bool)
                while active.any():
                    self.continued = np.zeros(self.size, bool)
                    active = self.execute(node.body, active)
                    active = active | self.continued
                active = self.left_loop
                self.left_loop, self.continued = outer
        return active

    def execute_block(self, block: Block, active: Words) -> Words:
        self.invocations[block.number] += active.sum()
        self.lanes[block.number] += active.reshape(-1, self.warp).any(axis=1).sum() * self.warp
        # A block's phis all read before any of them writes.
        phis = [(step.name, self.evaluate(step)) for step in block.instructions if step.operation == "phi"]
        for name, result in phis:
            self.write(name, result, active)
        for step in block.instructions[len(phis) :]:
            self.write(step.name, self.evaluate(step), active)
        self.came_from[active] = block.number
        if block.jump == "break":
            self.left_loop |= active
        elif block.jump:
            self.continued |= active
        return active & (not block.jump)

    def constant(self, value: int) -> Words:
        return np.full(self.size, value, np.uint32)

    def read(self, operand: tuple[int, int]) -> Words:
        return self.values[operand[0]][operand[1]] if operand[0] in self.values else self.constant(0)

    def write(self, name: int, result: list[Words], active: Words) -> None:
        old = self.values.get(name, result)
        self.values[name] = [np.where(active, new, kept) for new, kept in zip(result, old, strict=True)]

    def evaluate(self, step: Instruction) -> list[Words]:
        operands = [self.read(operand) for operand in step.operands]
        match step.operation:
            case "phi":
                sources = [self.came_from == int(number) for number in re.findall(r"b(\d+):", step.text)]
                return [np.select(sources, operands).astype(np.uint32)]
            case "load_const":
                return [self.constant(int(word, 16)) for word in re.findall(r"0x\w{8}", step.text)]
            case "load_global_invocation_id":
                return list(self.ids)
            case "load_ubo":
                return [self.uniforms[operands[1] // 4 + part] for part in range(4)]
            case "load_global" | "load_ssbo" | "undefined":
                return [self.constant(0)] * 4
            case "vec2" | "vec3" | "vec4":
                return operands
            case name if name in ON_BITS:
                return [ON_BITS[name](*operands).astype(np.uint32)]
        result = OPERATIONS[step.operation[1:]](*(operand.view(TYPES[step.operation[0]]) for operand in operands))
        return [-result.astype(np.uint32) if result.dtype == bool else result.view(np.uint32)]

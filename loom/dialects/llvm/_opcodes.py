"""What LLVM's instructions do, as far as rules must know."""

from __future__ import annotations

from loom.dialects.llvm._spelling import Head

BINARY = frozenset(
    ("add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor")
) | {"fadd", "fsub", "fmul", "fdiv", "frem"}
CASTS = frozenset(
    ("trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp")
) | {"ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast"}
COMPARISONS = frozenset(("icmp", "fcmp"))
CALLS = frozenset(("call", "invoke", "callbr"))
PURE = BINARY | CASTS | COMPARISONS | {"fneg", "freeze", "select", "getelementptr"}
PURE |= {"extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue"}
"""Two of these with the same operands give the same result."""
STRUCTURE = ("module", "function", "global", "argument", "block")


def has_effect(head: Head) -> bool:
    """Whether it must stay even if nothing uses its result."""
    if head.opcode == "load":
        return "volatile" in head.flags or "atomic" in head.flags
    return head.opcode not in PURE and head.opcode not in ("alloca", "phi")

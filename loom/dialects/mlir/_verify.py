"""xDSL's verifier for one operation, and the check of dominance that it lacks."""

from __future__ import annotations

from functools import cache

from xdsl.dialects.builtin import ModuleOp, UnregisteredOp
from xdsl.ir import Block, Operation, OpResult, SSAValue
from xdsl.irdl.dominance import DominanceInfo


class Verifier:
    def __init__(self, module: ModuleOp) -> None:
        self._ranks = {operation: rank for rank, operation in enumerate(module.walk())}
        self._dominance = cache(DominanceInfo)

    def verify(self, operation: Operation) -> None:
        for index, value in enumerate(operation.operands):
            if not self._dominates(value, operation):
                raise ValueError(f"operand {index} does not dominate this use")
        operation.verify(verify_nested_ops=False)
        for region in operation.regions:
            for block in region.blocks:
                if block.is_empty:
                    block.verify()

    def _dominates(self, value: SSAValue, user: Operation) -> bool:
        home = value.owner if isinstance(value.owner, Block) else value.owner.parent
        if home is None or home.parent is None:
            return False
        place: Operation | None = user
        while place is not None and place.parent_region() is not home.parent:
            place = place.parent_op()
        if place is None or place.parent is None:
            return False
        if place.parent is not home:
            return self._dominance(home.parent).dominates(home, place.parent)
        # These may hold graph regions, in which order means nothing.
        if isinstance(home.parent_op(), ModuleOp | UnregisteredOp):
            return True
        return not isinstance(value, OpResult) or self._ranks[value.op] < self._ranks[place]

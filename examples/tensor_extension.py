"""Add an extension of your own to tensor programs, and a rule that reads it. Needs no extras."""

import sys

from pydantic import BaseModel, NonNegativeInt, ValidationError

from loom import query
from loom.dialects.tensor import DEVICE, ScopedName, TensorProgram
from loom.engine import RewriteRule, Runner

COST = ScopedName("example.org", "cost")


class Cost(BaseModel):
    flops: NonNegativeInt


offload = RewriteRule(
    "offload",
    select=f'o {{operation, ext."{COST}".flops >= 1000}} => s {{signature, is_external: False}}',
    rewrite=f'o {{ext."{DEVICE}": "gpu0"}} => s',
)

program = TensorProgram(extensions={COST: Cost})
tensor = program.new_input("x", [64, 64], "float32")
for name, flops in [("example.org/matmul", 2 * 64**3), ("example.org/reshape", 0)]:
    result = program.new_tensor([64, 64], "float32")
    operation = program.new_operation(
        program.new_signature(name), {"x": tensor}, {"y": result}, ext={COST: Cost(flops=flops)}
    )
    tensor = result
program.declare_output("y", tensor)

try:
    program.set_extension(operation, COST, {"flops": -1})
except ValidationError as error:
    print(error)

runner = Runner()
runner.add_rule(offload)
runner.execute(program)

devices = [step.device for step in program.schedule()]
total = f"""SELECT sum((props ->> '$.ext."{COST}".flops')::BIGINT) FROM vertices"""
print("devices:", devices, "flops:", query(program, total).fetchall()[0][0])
if devices != ["gpu0", None]:
    sys.exit("only the costly operation should have moved")

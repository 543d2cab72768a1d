import importlib
import pkgutil

import sdax_hamilton_ir as ir

for module in pkgutil.walk_packages(ir.__path__, "sdax_hamilton_ir."):
    importlib.import_module(module.name)

size = ir.Node(
    "size", ir.types.instance(int), ir.Function.of(len), (ir.Binding("text", ir.Ref("text")),)
)
plan = ir.select(ir.Graph((size,)), ["size"])
assert ir.loads(ir.dumps(plan)) == plan
assert [wanted.name for wanted in plan.inputs] == ["text"]

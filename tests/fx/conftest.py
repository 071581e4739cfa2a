"""PyTorch is imported only when one of these tests runs, and so by one worker."""

from copy import deepcopy
from importlib import import_module

import pytest

from loom import Program


@pytest.fixture(scope="session")
def fx(torch):
    return import_module("loom.dialects.fx")


@pytest.fixture(scope="session")
def models(torch):
    return import_module("tests.fx.models")


@pytest.fixture(scope="session")
def assert_same(torch):
    """Two calls of each module leave equal results, inputs, state and random numbers."""

    def observed(module, inputs):
        state, inputs = deepcopy(module.state_dict()), deepcopy(inputs)
        torch.manual_seed(0)
        with torch.no_grad():
            results = [module(*inputs), module(*inputs)]
        seen = deepcopy([results, inputs, dict(module.state_dict()), torch.rand(1)])
        module.load_state_dict(state)
        return seen

    def check(original, rewritten, inputs):
        torch.testing.assert_close(observed(rewritten, inputs), observed(original, inputs))

    return check


@pytest.fixture(scope="session")
def rewritten(fx, assert_same, torch):
    """Rewrites a module, checks that it does the same, and gives it with the count of rewrites."""

    def run(module, rules, *inputs, **options):
        program = Program(rules, **options) if isinstance(rules, str) else rules
        result = program.rewrite(graph := fx.load(module))
        if isinstance(module, torch.export.ExportedProgram):
            module = module.module()
        assert_same(module, new := graph.to_module(), inputs)
        return new, sum(record.matches for record in result.rules.values())

    return run

"""How many random cases a property test gets on each host."""

import inspect
import os
from contextlib import nullcontext
from random import Random

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.support.thresholds import lowered


def random_cases(*, stored, others=1.0):
    """Run a test on these shares of the usual number of seeds; a stored graph is slow.

    Each test and host has seeds of its own, and `LOOM_SEED` gives others. Every second case runs
    with the thresholds lowered.
    """

    def decorate(test):
        def run(request, **fixtures):
            share = stored if request.node.callspec.params["host"] == "stored" else others
            count = max(1, round(share * settings.default.max_examples))

            @settings(max_examples=count, phases=[Phase.generate])
            @given(number=st.sampled_from(range(count)))
            def case(number):
                seed = f"{request.node.nodeid} {os.environ.get('LOOM_SEED', '')} {number}"
                with lowered() if number % 2 else nullcontext():
                    test(random=Random(seed), **fixtures)

            case()

        # pytest reads from the signature which fixtures to pass.
        names = [name for name in inspect.signature(test).parameters if name != "random"]
        run.__signature__ = inspect.Signature(
            [
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY)
                for name in ["request", *names]
            ]
        )
        run.__name__, run.__doc__ = test.__name__, test.__doc__
        return run

    return decorate

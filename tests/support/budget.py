"""How many random cases a property test gets on each host."""

import inspect

from hypothesis import given, seed, settings

from tests.support.strategies import randoms


def random_cases(*, stored, others=1.0):
    """Run a test on these shares of the usual number of seeds; a stored graph is slow."""

    def decorate(test):
        def run(request, **fixtures):
            share = stored if request.node.callspec.params["host"] == "stored" else others

            @seed(request.node.name)
            @settings(max_examples=max(1, round(share * settings.default.max_examples)))
            @given(random=randoms)
            def case(random):
                test(random=random, **fixtures)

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

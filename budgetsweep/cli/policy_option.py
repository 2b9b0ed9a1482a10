"""A built-in policy on the command line, spelt as in results and in Python."""

import ast
from typing import TYPE_CHECKING

from budgetsweep.errors import InputError

if TYPE_CHECKING:
    from budgetsweep.budgets.policies import Policy


def parse_policy(text: str) -> "Policy":
    """Read `UntilLead(lead=3, cap=15)`, or `until_lead(3, 15)`. Nothing is executed."""
    from budgetsweep.budgets.policies import BUILT_IN_POLICIES

    kinds = BUILT_IN_POLICIES | {kind.__name__: kind for kind in BUILT_IN_POLICIES.values()}
    try:
        call = ast.parse(text.strip(), mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            named = {str(entry.arg): ast.literal_eval(entry.value) for entry in call.keywords}
            return kinds[call.func.id](*map(ast.literal_eval, call.args), **named)
    except InputError:
        raise
    except (SyntaxError, ValueError, TypeError, KeyError):
        pass
    raise InputError(
        f'--policy: "{text}" is not a policy. Write one like "UntilLead(lead=3, cap=15)", '
        '"Uniform(k=5)" or "Uneven(k=10, share=0.2)", with the quotes.'
    )

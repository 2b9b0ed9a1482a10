"""This module reads a built-in policy from the command line, spelt as in Python."""

import ast
from typing import TYPE_CHECKING

from budgetsweep.errors import InputError

if TYPE_CHECKING:
    from budgetsweep.budgets.policies import Policy


def parse_policy(text: str) -> "Policy":
    """Build a built-in policy from the text of a call. The text is parsed, and never executed.

    Args:
        text: A call with literal arguments, by the class's name or by that in a config.

    Returns:
        The policy, which is a rule for how many labels each item gets.

    Raises:
        InputError: If the text is no such call, or the policy refuses its arguments.

    Examples:
        >>> parse_policy("until_lead(3, cap=15)").name
        'UntilLead(lead=3, cap=15)'
    """
    from budgetsweep.budgets.policies import BUILT_IN_POLICIES

    classes = BUILT_IN_POLICIES | {policy.__name__: policy for policy in BUILT_IN_POLICIES.values()}
    try:
        call = ast.parse(text.strip(), mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            keywords = {str(entry.arg): ast.literal_eval(entry.value) for entry in call.keywords}
            return classes[call.func.id](*map(ast.literal_eval, call.args), **keywords)
    except InputError:
        raise
    except (SyntaxError, ValueError, TypeError, KeyError):
        pass
    raise InputError(
        f'--policy: "{text}" is not a policy. Write one like "UntilLead(lead=3, cap=15)", '
        '"Uniform(k=5)" or "Uneven(k=10, share=0.2)", with the quotes.'
    )

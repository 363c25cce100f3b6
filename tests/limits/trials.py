"""What the tables of trials share."""
import re

import pytest

KIB = 1 << 10
MIB = 1 << 20


def row(section, start, *values, marks=(), id=None):
    """One line of a table for `parametrize`, which tries that row of the page."""
    return pytest.param(*values, marks=[pytest.mark.limit(section, start), *marks],
                        id=id or re.sub(r"\W+", "_", start).strip("_").lower())

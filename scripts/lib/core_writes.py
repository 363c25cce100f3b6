"""Usage: core_writes.py SRC BUILD

Check that no adapter assigns to a member of a struct of core/model, or hands its address to a
function that may write it. `const` alone cannot see to that, as it stops at the first pointer. What
a member points to, such as a string or JSON, is beyond this check. The compiler must have written
BUILD/compile_commands.json.
"""
import re
import subprocess
import sys
from pathlib import Path

from layers import MAY_INCLUDE

# An adapter fills these in itself.
CALLERS_OWN = '"event_page", "event_range", "timezone_table"'

QUERY = [
    "set output diag",
    'let own memberExpr(member(fieldDecl(isExpansionInFileMatching("core/model/"),'
    f" unless(hasParent(recordDecl(hasAnyName({CALLERS_OWN})))))))",
    "let inner memberExpr(hasObjectExpression(ignoringParenImpCasts(own)))",
    "let member anyOf(own, inner, memberExpr(hasObjectExpression(ignoringParenImpCasts(inner))))",
    "let part ignoringParenImpCasts(anyOf(member,"
    " arraySubscriptExpr(hasBase(ignoringParenImpCasts(member))),"
    ' unaryOperator(hasOperatorName("*"), hasUnaryOperand(ignoringParenImpCasts(member)))))',
    "match expr(isExpansionInMainFile(), anyOf("
    " binaryOperator(isAssignmentOperator(), hasLHS(part)),"
    ' unaryOperator(hasAnyOperatorName("++", "--"), hasUnaryOperand(part)),'
    " callExpr(forEachArgumentWithParam("
    '  unaryOperator(hasOperatorName("&"), hasUnaryOperand(part)),'
    "  parmVarDecl(hasType(pointerType(unless(pointee(isConstQualified())))))))))",
]


def main() -> int:
    source, build = Path(sys.argv[1]), sys.argv[2]
    adapters = [folder for folder, used in MAY_INCLUDE.items() if "core" in used]
    files = sorted(path for folder in adapters for path in source.glob(f"{folder}/**/*.c"))
    commands = [word for command in QUERY for word in ("-c", command)]
    output = subprocess.run(["clang-query", "-p", build, "--extra-arg=-w", *commands, *files],
                            check=True, stdout=subprocess.PIPE, text=True).stdout
    places = re.findall(r'^(.*): note: "root" binds here$', output, re.MULTILINE)
    for place in places:
        print(f"{place}: only the core may write its model")
    return 0 if output.strip() == "0 matches." else 1


if __name__ == "__main__":
    sys.exit(main())

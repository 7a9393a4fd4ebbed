"""The syntax of GitHub's `${{ }}` expressions."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from explorer.definitions.grammars import parsed
from explorer.providers.github.workflows.values import to_number

MAX_LENGTH, MAX_DEPTH = 21_000, 50  # GitHub's own

# An expression ends at the first `}}` outside its strings.
EMBEDDED = re.compile(r"\$\{\{((?:[^'}$]|'[^']*+'|\}(?!\})|\$(?!\{\{))*+)\}\}")

_GRAMMAR = r"""
?or: and ("||" and)*
?and: equality ("&&" equality)*
?equality: order | equality EQUALITY order -> compare
?order: unary | order ORDER unary -> compare
?unary: access | "!" unary -> not
?access: atom
    | access ("." field | "[" or "]") -> item
    | access ("." "*" | "[" "*" "]") -> each
?atom: NUMBER -> number
    | STRING -> string
    | NAME -> context
    | NAME "(" (or ("," or)*)? ")" -> call
    | "(" or ")"
field: NAME
EQUALITY: "==" | "!="
ORDER: "<=" | ">=" | "<" | ">"
NAME: /[A-Za-z_][\w-]*/
NUMBER: /0x[0-9a-fA-F]{1,16}|[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?/
STRING: /'(?:[^']|'')*'/
%ignore /\s+/
"""
_KEYWORDS = {"true": True, "false": False, "null": None}


class Term(NamedTuple):
    kind: str  # "literal", or the name of a rule
    value: Any = None  # a literal's; or the name of a context, a function or an operator
    operands: tuple["Term", ...] = ()

    def mentions(self, kind: str) -> set[str]:
        """The names of the contexts, or of the calls, in it."""
        own = {self.value} if self.kind == kind else set()
        return own.union(*(operand.mentions(kind) for operand in self.operands))


@lru_cache(maxsize=16_384)
def parse(source: str) -> Term | None:
    """None for what is no expression, or is past GitHub's limits."""
    if len(source) <= MAX_LENGTH and (tree := parsed(source, _GRAMMAR)):
        with suppress(RecursionError):
            return _term(tree, 1)
    return None


def _term(tree: Any, depth: int) -> Term:
    """Two ways to spell one thing, such as `Vars.a` and `vars['a']`, give equal terms."""
    if depth > MAX_DEPTH:
        raise RecursionError
    kind, word = str(tree.data), "".join(each for each in tree.children if isinstance(each, str))
    if kind == "number":
        return Term("literal", to_number(word))
    if kind == "string":
        return Term("literal", word[1:-1].replace("''", "'"))
    if kind == "field":
        return Term("literal", word)
    if kind == "context" and word in _KEYWORDS:
        return Term("literal", _KEYWORDS[word])
    operands = (_term(each, depth + 1) for each in tree.children if not isinstance(each, str))
    return Term(kind, word.lower(), tuple(operands))

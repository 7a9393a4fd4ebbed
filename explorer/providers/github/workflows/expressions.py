"""GitHub's `${{ }}` expressions. Whatever rests on an unknown value is unknown."""

import json
import operator
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from explorer.definitions.conditions import parsed
from explorer.definitions.yaml_models import mapped
from explorer.definitions.yaml_nodes import MAX_DEPTH
from explorer.providers.github.workflows import values
from explorer.providers.github.workflows.values import UNKNOWN, Partial, Unknown, to_text, truth

MAX_LENGTH, MAX_NESTING = 21_000, 50  # GitHub's own
MAX_TEXT = 200_000  # characters: a text can double at each level of calls
MAX_WAYS = 32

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

NONE_FAILS = {"success()": True, "always()": True, "failure()": False, "cancelled()": False}

_OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\d{1,3})\}")


class Term(NamedTuple):
    kind: str  # "literal", or the name of a rule
    value: Any = None  # a literal's; or the name of a context, a function or an operator
    operands: tuple["Term", ...] = ()

    def reads(self) -> set[str]:
        """Its contexts, each as far as its fields are spelled out, and its status functions:
        `github.event.action`, `needs`, `failure()`."""
        if path := self._path():
            return {path}
        own = {f"{self.value}()"} & NONE_FAILS.keys() if self.kind == "call" else set()
        return own.union(*(operand.reads() for operand in self.operands))

    def _path(self) -> str | None:
        if self.kind == "item" and self.operands[1].kind == "literal":
            whole = self.operands[0]._path()
            return whole and f"{whole}.{to_text(self.operands[1].value).lower()}"
        return self.value if self.kind == "context" else None


T = TypeVar("T")
Way = frozenset[tuple[Term, bool]]  # how each thing went that only a run can tell


@lru_cache(maxsize=16_384)
def _parse(source: str) -> Term | None:
    """None for what is no expression, or is past GitHub's limits."""
    if len(source) <= MAX_LENGTH and (tree := parsed(source, _GRAMMAR)):
        with suppress(RecursionError):
            return _term(tree, 1)
    return None


def _term(tree: Any, depth: int) -> Term:
    """Two ways to spell one thing, such as `Vars.a` and `vars['a']`, give equal terms."""
    if depth > MAX_NESTING:
        raise RecursionError
    kind, word = str(tree.data), "".join(each for each in tree.children if isinstance(each, str))
    if kind == "number":
        return Term("literal", values.to_number(word))
    if kind == "string":
        return Term("literal", word[1:-1].replace("''", "'"))
    if kind == "field":
        return Term("literal", word)
    if kind == "context" and word in _KEYWORDS:
        return Term("literal", _KEYWORDS[word])
    operands = (_term(each, depth + 1) for each in tree.children if not isinstance(each, str))
    return Term(kind, word.lower(), tuple(operands))


class _Filtered(list[Any]):
    """What `.*` gives: a field of it is that field of each entry."""


def filled(value: Any, context: Partial) -> Any:
    """A YAML value with its expressions evaluated. A lone expression keeps its type."""
    if isinstance(value, dict | list):
        return mapped(lambda each: filled(each, context), value)
    if not isinstance(value, str) or "${{" not in value:
        return value
    pieces = EMBEDDED.split(value)  # plain text and expressions by turns
    results = [_embedded(source, context) for source in pieces[1::2]]
    if len(results) == 1 and not (pieces[0] + pieces[2]).strip():
        return results[0]
    pieces[1::2] = map(to_text, results)
    if sum(map(len, pieces)) > MAX_TEXT:
        return Unknown(value, True)
    text = "".join(pieces)
    return Unknown(text, True) if any(isinstance(each, Unknown) for each in results) else text


def filled_text(value: Any, context: Partial) -> str:
    """What is unknown stays in it as `${{ ... }}`."""
    return to_text(filled(value, context))


def condition(written: Any) -> Term | None:
    """An `if`, whose `${{ }}` is optional. None if it cannot be read."""
    text = to_text(written).strip()
    pieces = EMBEDDED.split(text)
    if len(pieces) == 1:
        return _parse(text)
    if len(pieces) == 3 and not pieces[0] and not pieces[2]:
        return _parse(pieces[1])
    return Term("literal", True)  # text around an expression makes a string, which is truthy


def holds(written: Any, context: Partial) -> bool | None:
    """Whether an `if` does, or is absent. None if only a run can tell, or it cannot be read."""
    if written is None:
        return True
    term = condition(written)
    return truth(_evaluate(term, context)) if term else None


def read_by(value: Any) -> set[str]:
    """What the expressions in a YAML value read."""
    texts = (leaf for leaf in values.leaves(value) if isinstance(leaf, str) and "${{" in leaf)
    terms = (_parse(source) for text in texts for source in EMBEDDED.findall(text))
    return {path for term in terms if term for path in term.reads()}


def contexts_in(value: Any) -> set[str]:
    return {path.partition(".")[0] for path in read_by(value)}


def ways(result: Callable[[Partial], T], context: Partial) -> dict[Way, T]:
    """What `result` is for each way that its unknown tests may go. Empty if there are too many."""
    found: dict[Way, T] = {}
    pending: list[dict[Term, bool]] = [{}]
    while pending:
        taken = pending.pop()
        given = len(taken)
        value = result(Partial(context, **{"taken()": taken}))
        found[frozenset(taken.items())] = value
        tests = list(taken.items())
        pending += [{**dict(tests[:n]), tests[n][0]: False} for n in range(given, len(tests))]
        if len(found) > MAX_WAYS:
            return {}
    return found


def decided(term: Term, context: Partial) -> Any:
    """Its value as a test. Within `ways`, an unknown one goes the way taken, at first the true."""
    value = _evaluate(term, context)
    if truth(value) is not None or "taken()" not in context:
        return value
    return Unknown(truth=True) if context["taken()"].setdefault(term, True) else False


def _evaluate(term: Term, context: Partial) -> Any:
    """A status function's result is in `context`, under `success()` and the like."""
    if term.kind == "literal":
        return term.value
    if term.kind == "context":
        return context.get(term.value, UNKNOWN)
    if term.kind in ("and", "or"):
        return _first_that_is(term.kind == "or", term.operands, context)
    if term.kind == "not":
        is_true = truth(decided(term.operands[0], context))
        return UNKNOWN if is_true is None else not is_true
    if (term.kind, term.value) == ("call", "case"):
        return _case(term.operands, context)
    operands = [_evaluate(each, context) for each in term.operands]
    if term.kind == "item":
        return _item(*operands)
    if term.kind == "each":
        return _each(operands[0])
    if term.kind == "compare":
        if any(isinstance(each, Unknown) for each in operands):
            return UNKNOWN
        return _OPERATORS[term.value](*values.comparable(*operands))
    if (status := f"{term.value}()") in NONE_FAILS:
        return context.get(status, UNKNOWN)
    return _call(term.value, operands)


def _embedded(source: str, context: Partial) -> Any:
    term = _parse(source)
    result = _evaluate(term, context) if term else UNKNOWN
    if isinstance(result, Unknown) and result.text == UNKNOWN.text:
        return Unknown("${{ " + " ".join(source.split()) + " }}", result.truth)
    return result


def _first_that_is(wanted: bool, operands: Sequence[Term], context: Partial) -> Any:
    """`||` gives its first truthy operand and `&&` its first falsy one, or else the last."""
    may_have_ended = False
    for index, operand in enumerate(operands, 1):
        value = decided(operand, context)
        if truth(value) is wanted or index == len(operands):
            break
        may_have_ended |= truth(value) is None
    if may_have_ended:
        return Unknown(truth=wanted if truth(value) is wanted else None)
    return value


def _item(whole: Any, index: Any) -> Any:
    if whole is None:
        return None
    if isinstance(whole, Unknown) or isinstance(index, Unknown):
        return UNKNOWN
    if isinstance(whole, _Filtered):
        found = (_item(entry, index) for entry in whole)
        return _Filtered(each for each in found if each is not None)
    if isinstance(whole, dict):
        return values.field(whole, to_text(index))
    if isinstance(whole, list) and 0 <= values.to_number(index) < len(whole):
        return whole[int(values.to_number(index))]
    return None


def _each(whole: Any) -> Any:
    if isinstance(whole, Unknown | Partial):
        return UNKNOWN
    if isinstance(whole, _Filtered):
        inner = [_each(entry) for entry in whole]
        return UNKNOWN if UNKNOWN in inner else _Filtered(e for each in inner for e in each)
    return _Filtered(values.entries(whole))


def _call(name: str, arguments: list[Any]) -> Any:
    if name not in _FUNCTIONS or not values.is_known(arguments):
        return UNKNOWN
    try:
        result = _FUNCTIONS[name](*arguments)
    except (TypeError, ValueError, IndexError, OverflowError, RecursionError):
        return UNKNOWN  # the run would fail here, perhaps only for want of an input
    return UNKNOWN if isinstance(result, str) and len(result) > MAX_TEXT else result


def _case(arguments: Sequence[Term], context: Partial) -> Any:
    for test, value in zip(arguments[::2], arguments[1::2], strict=False):
        if (is_true := truth(decided(test, context))) is not False:
            return _evaluate(value, context) if is_true else UNKNOWN
    return _evaluate(arguments[-1], context) if len(arguments) % 2 else UNKNOWN


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, list):
        return any(values.equal(each, part) for each in whole)
    return not isinstance(whole, dict) and _upper(part) in _upper(whole)


def _upper(value: Any) -> str:
    return to_text(value).upper()


def _format(template: Any, *arguments: Any) -> str:
    def replacement(found: re.Match[str]) -> str:
        return to_text(arguments[int(found[1])]) if found[1] else found[0][0]

    text = to_text(template)
    if text.count("{") * max(map(len, map(to_text, arguments)), default=0) > 100 * MAX_TEXT:
        raise OverflowError
    return _PLACEHOLDER.sub(replacement, text)


def _join(whole: Any, separator: Any = ",") -> str:
    if not isinstance(whole, list):
        return to_text(whole)
    if len(whole) * len(to_text(separator)) > MAX_TEXT:
        raise OverflowError
    return to_text(separator).join(map(to_text, whole))


def _from_json(text: Any) -> Any:
    value = json.loads(to_text(text), parse_int=float)
    if _depth(value) > MAX_DEPTH:
        raise OverflowError
    return value


def _depth(value: Any) -> int:
    return 1 + max(map(_depth, values.entries(value)), default=-1)


def _to_json(value: Any) -> str:
    def whole_or_not(text: str) -> float:
        return int(float(text)) if float(text).is_integer() else float(text)

    return json.dumps(json.loads(json.dumps(value), parse_float=whole_or_not), indent=2)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "contains": _contains,
    "startswith": lambda whole, part: _upper(whole).startswith(_upper(part)),
    "endswith": lambda whole, part: _upper(whole).endswith(_upper(part)),
    "format": _format,
    "join": _join,
    "fromjson": _from_json,
    "tojson": _to_json,
}

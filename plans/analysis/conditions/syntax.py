"""Parsing a condition into a tree of bounded size, in which every name is known."""

from functools import cache, lru_cache

from lark import Lark, Token, Tree, UnexpectedInput

from plans.analysis.conditions.functions import FUNCTIONS, METHODS, PREDICATES

MAX_LENGTH = 4000
MAX_DEPTH = 60

Node = Tree[Token]

_GRAMMAR = r"""
?start: choice
?choice: either | either "?" choice ":" choice -> ternary
?either: both | either ("||" | "or") both -> or_
?both: comparison | both ("&&" | "and") comparison -> and_
?comparison: sum
    | comparison comparator sum -> compare
    | comparison "not" wordy sum -> compare_not
!comparator: "==" | "!=" | "<" | "<=" | ">" | ">=" | wordy
!wordy: "in" | "contains" | "startsWith" | "endsWith" | "matches"
?sum: product | sum plus product -> arithmetic
!plus: "+" | "-"
?product: unary | product times unary -> arithmetic
!times: "*" | "/" | "%"
?unary: power | ("!" | "not") unary -> not_ | "-" unary -> negative | "+" unary
?power: fallback | fallback raised unary -> arithmetic
!raised: "**" | "^"
?fallback: postfix | fallback "??" postfix -> coalesce
?postfix: atom
    | postfix ("." | "?.") NAME -> member
    | postfix ("." | "?.") NAME "(" _arguments? ")" -> method
    | postfix "[" choice "]" -> index
    | postfix "[" [choice] ":" [choice] "]" -> slice
?atom: NUMBER -> number
    | STRING -> string
    | NAME -> name
    | "#" -> element
    | "." NAME -> element_member
    | NAME "(" _arguments? ")" -> call
    | "[" _arguments? "]" -> array
    | "(" choice ")"
_arguments: _argument ("," _argument)*
_argument: choice | "{" choice "}"

NAME: /[A-Za-z_][A-Za-z0-9_]*/
NUMBER.2: /([0-9]+(_[0-9]+)*(\.[0-9]+)?|\.[0-9]+)([eE][+-]?[0-9]+)?/
STRING: /"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|`[^`]*`/
%ignore /\s+/
%ignore /\/\/[^\n]*/
"""

CONSTANTS = {"true": True, "false": False, "nil": None}


class ConditionError(Exception):
    """A condition that cannot be parsed or evaluated, and the place where that shows."""

    def __init__(self, reason: str, line: int, column: int) -> None:
        place = f"line {line}, column {column}" if line > 1 else f"column {column}"
        super().__init__(f"{reason} at {place}")

    @classmethod
    def at(cls, node: Node, reason: str) -> "ConditionError":
        return cls(reason, node.meta.line, node.meta.column)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", propagate_positions=True)


@lru_cache(maxsize=512)
def parse(text: str) -> Node:
    if len(text) > MAX_LENGTH:
        raise ConditionError(f"the condition passes {MAX_LENGTH} characters", 1, MAX_LENGTH)
    try:
        tree = _parser().parse(text)
    except UnexpectedInput as error:
        token = getattr(error, "token", None)
        if token is not None and token.type == "$END":
            reason = "the condition ends too soon"
        else:
            reason = f"unexpected {str(token or getattr(error, 'char', ''))!r}"
        raise ConditionError(reason, error.line, error.column) from None
    _check(tree, depth=1, in_predicate=False)
    return tree


def _check(node: Node, depth: int, in_predicate: bool) -> None:
    if depth > MAX_DEPTH:
        raise ConditionError.at(node, f"the condition is nested more than {MAX_DEPTH} deep")
    match node.data, node.children:
        case "name", [name] if name != "result" and name not in CONSTANTS:
            raise ConditionError.at(node, f"unknown name {name} (the measurement is `result`)")
        case "call", [name, *_] if name not in FUNCTIONS and name not in PREDICATES:
            raise ConditionError.at(node, f"unknown function {name}")
        case "method", [_, name, *_] if name not in METHODS:
            raise ConditionError.at(node, f"unknown method {name}")
        case (("element" | "element_member"), _) if not in_predicate:
            raise ConditionError.at(node, "an element has a meaning only inside a predicate")
    takes_predicate = node.data == "call" and node.children[0] in PREDICATES
    for position, child in enumerate(node.children):
        if isinstance(child, Tree):
            _check(child, depth + 1, in_predicate or (takes_predicate and position == 2))

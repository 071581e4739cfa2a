"""AQL's grammar, and the words that errors use for its tokens."""

from __future__ import annotations

from functools import cache

from lark import Lark

# Repetition is written with `*`, so that a tree is only as deep as the text's parentheses.
# True, False and None are names here: each is also a valid node name, and None a valid key.
GRAMMAR = r"""
start: chain? (_SEMICOLON chain?)*
chain: _term (edge _term)*
_term: node | group | empty
group: _OPEN_GROUP chain (_BAR chain)* _CLOSE_GROUP
empty: _ZERO

node: NAME (_OPEN_NODE arguments _CLOSE_NODE)?
edge: ARROW | OPEN_EDGE arguments _CLOSE_EDGE

arguments: _argument (_COMMA _argument)*
_argument: operands | attribute
attribute: subject operator operands
subject: NAME
operator: COLON
operands: _operand
_operand: literal
literal: NAME | STRING | NUMBER

NAME: /[a-zA-Z][a-zA-Z0-9_]*/
STRING: /"(?:[^"\\\n]|\\.)*+"/
NUMBER: /[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?/
ARROW: "=>"
OPEN_EDGE: /=\s*\{/
_CLOSE_EDGE: /\}\s*>/
_OPEN_NODE: "{"
_CLOSE_NODE: "}"
_OPEN_GROUP: "("
_CLOSE_GROUP: ")"
_BAR: "|"
_COMMA: ","
COLON: ":"
_SEMICOLON: ";"
_ZERO: "0"

%ignore /\s+/
"""

END = "$END"

# In the order in which an error lists them.
TOKEN_WORDS = {
    "NAME": "a name",
    "NUMBER": "a number",
    "STRING": "a quoted string",
    "ARROW": "'=>'",
    "OPEN_EDGE": "'={'",
    "_OPEN_NODE": "'{'",
    "_OPEN_GROUP": "'('",
    "_ZERO": "'0'",
    "COLON": "':'",
    "_COMMA": "','",
    "_BAR": "'|'",
    "_CLOSE_NODE": "'}'",
    "_CLOSE_EDGE": "'}>'",
    "_CLOSE_GROUP": "')'",
    "_SEMICOLON": "';'",
    END: "the end of the pattern",
}


@cache
def lalr_parser() -> Lark:
    """The parser, built on first use so that importing Loom does not pay for its tables."""
    return Lark(GRAMMAR, parser="lalr")

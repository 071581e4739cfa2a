"""AQL's grammar, and the words that errors use for its tokens."""

from __future__ import annotations

from functools import cache

from lark import Lark

# Repetition is written with `*`, so that a tree is only as deep as the text's brackets.
# True, False and None are names here: each is also a valid node name, and None a valid key.
# A key, a reference and a bare string start alike, so all three are a `dotted`.
GRAMMAR = r"""
start: chain? (_SEMICOLON chain?)*
chain: _term (edge _term)*
_term: node | group | empty
group: _OPEN_GROUP chain (_BAR chain)* _CLOSE_GROUP
empty: _ZERO

node: NAME (_OPEN_NODE arguments _CLOSE_NODE)?
edge: ARROW | OPEN_EDGE arguments _CLOSE_EDGE
    | (PATH_ARROW | OPEN_EDGE arguments _CLOSE_PATH) -> path

arguments: _argument (_COMMA _argument)*
_argument: operands | attribute
attribute: (dotted | AT_WORD) (COLON | COMPARISON) operands
operands: _operand (_BAR _operand)*
_operand: dotted | list | NUMBER | PARAMETER
dotted: _key (_DOT _key | _OPEN_LIST NUMBER _CLOSE_LIST)*
_key: NAME | RESERVED_KEY | STRING
list: _OPEN_LIST (_item (_COMMA _item)*)? _CLOSE_LIST
_item: NAME | STRING | NUMBER | list

NAME: /[a-zA-Z][a-zA-Z0-9_]*/
RESERVED_KEY: /_[a-zA-Z0-9_]*/
AT_WORD: /@[a-zA-Z0-9_]+/
PARAMETER: /\$[a-zA-Z_][a-zA-Z0-9_]*/
STRING: /"(?:[^"\\\n]|\\.)*+"/
NUMBER: /[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?/
ARROW: "=>"
PATH_ARROW: "=>+"
OPEN_EDGE: /=(?:\s|#[^\n]*)*+\{/
_CLOSE_EDGE: /\}(?:\s|#[^\n]*)*+>/
_CLOSE_PATH.1: /\}(?:\s|#[^\n]*)*+>\+/
_OPEN_NODE: "{"
_CLOSE_NODE: "}"
_OPEN_GROUP: "("
_CLOSE_GROUP: ")"
_OPEN_LIST: "["
_CLOSE_LIST: "]"
_DOT: "."
COMPARISON: /[<>]=?|!=/
_BAR: "|"
_COMMA: ","
COLON: ":"
_SEMICOLON: ";"
_ZERO: "0"

%ignore /\s+/
%ignore /#[^\n]*/
"""

END = "$END"

# In the order in which an error lists them. Tokens that only vary or extend another are
# left out, to keep the list short.
TOKEN_WORDS = {
    "NAME": "a name",
    "NUMBER": "a number",
    "STRING": "a quoted string",
    "PARAMETER": "a $parameter",
    "ARROW": "'=>'",
    "OPEN_EDGE": "'={'",
    "_OPEN_NODE": "'{'",
    "_OPEN_GROUP": "'('",
    "_ZERO": "'0'",
    "COLON": "':'",
    "COMPARISON": "a comparison",
    "_COMMA": "','",
    "_BAR": "'|'",
    "_CLOSE_LIST": "']'",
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

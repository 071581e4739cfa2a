"""A state as DOT text. No label can break out of its quotes or be refused by Graphviz."""

from __future__ import annotations

import re
from functools import lru_cache
from xml.etree import ElementTree

from loom.view.state import Attributes, Key, Mark, State

_COLOURS: dict[Mark, tuple[str, str]] = {
    "created": ("#1a7f37", "#c8f0d2"),
    "deleted": ("#cf222e", "#ffebe9"),
    "changed": ("#b26a00", "#ffe9a8"),
}
_FONT = {"fontname": "Helvetica,Arial,sans-serif"}
_SPACING = {"ranksep": "0.3", "nodesep": "0.2"}
_MANY_PARTS = 900
_HURRIED = {"nslimit": "1", "nslimit1": "1", "mclimit": "0.1", "splines": "line"}
_HTML_TAGS = frozenset("table tr td font br img i b u o sub sup s hr vr".split())  # noqa: SIM905
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_FIELD = r" *(?:<[^<>{}|]*>)?[^<>{}|]*"
_FIELDS = re.compile(rf"(?:^|(?<=[{{|])) *\{{{_FIELD}(?:\|{_FIELD})*\}} *(?=$|[|}}])")
# A record drops leading blanks, and \E is empty outside an edge. Other escapes are stepped over.
_EMPTY_FIRST_LINE = re.compile(r'(["{|>])(?:[ \t]|\\[E ])*(?=\\[nlr])|\\.')


def element_id(key: Key) -> str:
    return f"e{key[0]}-{key[1]}" if isinstance(key, tuple) else f"v{key}"


def to_dot(state: State, *, styled: bool = True) -> str:
    """Without `styled`, only the labels and the marks are kept, which Graphviz always accepts."""
    drawing, parts = state.drawing, state.parts
    style = _FONT | _SPACING | (_HURRIED if len(parts) > _MANY_PARTS else {})
    lines = [
        "digraph {",
        f"graph {_attributes(style | drawing.style if styled else style)}",
        f"node {_attributes(_FONT | {'fontsize': '12'})}",
        f"edge {_attributes(_FONT | {'fontsize': '11'})}",
    ]
    members: dict[str, list[str]] = {}
    for key, part in parts.items():
        style = {name: text for name, text in part.style.items() if styled or name == "label"}
        if (cluster := style.pop("cluster", None)) is not None and isinstance(key, int):
            members.setdefault(cluster, []).append(f'"{key}"')
        style["id"] = element_id(key)
        if mark := state.marks.get(key):
            style |= _marked(mark, is_edge=isinstance(key, tuple))
        name = f'"{key[0]}" -> "{key[1]}"' if isinstance(key, tuple) else f'"{key}"'
        lines.append(f"{name} {_attributes(style, html=styled)}")
    for index, style in enumerate(drawing.clusters):
        if inside := " ".join(members.get(str(index), ())):
            lines.append(f"subgraph cluster_{index} {{ graph {_attributes(style)} {inside} }}")
    return "\n".join([*lines, "}"])


def _marked(mark: Mark, *, is_edge: bool) -> Attributes:
    line, fill = _COLOURS[mark]
    style = {"class": mark, "color": line, "penwidth": "1.8", "fontcolor": "#1f2328"}
    if mark == "deleted":
        style |= {"fontcolor": line, "penwidth": "1.2"}
    stroke = "dashed" if mark == "deleted" else "solid"
    return style | (
        {"style": stroke} if is_edge else {"style": f"filled,{stroke}", "fillcolor": fill}
    )


def _attributes(style: Attributes, *, html: bool = True) -> str:
    is_record = style.get("shape") in ("record", "Mrecord")
    return f"[{' '.join(_attribute(*item, html, is_record) for item in style.items())}]"


@lru_cache(maxsize=256)  # most elements have the same style
def _attribute(name: str, text: str, html: bool, is_record: bool) -> str:
    text = _UNPRINTABLE.sub("\ufffd", text)
    if not name.endswith("label"):
        value = _quoted(text)
    elif html and _is_html(text):
        value = text
    else:
        literal = "{}|<>" if name == "label" and is_record and not _is_record(text) else ""
        value = _with_first_lines(_quoted(text.replace("&", "&amp;"), literal))
    return f"{_quoted(name)}={value}"


def _quoted(text: str, literal: str = "") -> str:
    def escape(found: re.Match[str]) -> str:
        if found[0] == "\n":
            return "\\n"
        return found[0] if len(found[0]) == 2 else "\\" + found[0]

    # Graphviz's own escapes, such as \l, stay as they are.
    return '"' + re.sub(rf'\\[nlrNGETH{{}}|<> \\]|[\\"\n{re.escape(literal)}]', escape, text) + '"'


def _with_first_lines(quoted: str) -> str:
    """Put a no-break space on the first line of a label, or of a record's field, if it is empty.

    Graphviz leaves part of such a line uninitialized, and later frees it, which can crash.
    """
    return _EMPTY_FIRST_LINE.sub(lambda found: found[0] + "\xa0" if found[1] else found[0], quoted)


def _is_record(label: str) -> bool:
    """Whether the label divides a record into fields, and is not just text with braces in it."""
    if "|" not in label:
        return False
    label, groups = re.sub(r"\\.", "_", label), 1
    while groups:
        label, groups = _FIELDS.subn("_", label)
    return all(re.fullmatch(_FIELD, field) for field in label.split("|"))


def _is_html(label: str) -> bool:
    if not (label.startswith("<") and label.endswith(">")):
        return False
    inner = label[1:-1]
    # DOT finds the end of such a label by counting angle brackets.
    if re.search("[<>]", re.sub("<[^<>!?]*>", "", inner)):
        return False
    try:
        root = ElementTree.fromstring(f"<b>{re.sub('&[A-Za-z]+;', '_', inner)}</b>")
    except ElementTree.ParseError:
        return False
    return len(root) > 0 and all(element.tag.lower() in _HTML_TAGS for element in root.iter())

"""How a `Graph` is drawn: Graphviz attributes, each a value or a function of the element."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loom.errors import ArgumentError, GraphError

if TYPE_CHECKING:
    from loom.view.state import Drawing


class _StyleTable:
    """A dict that assignment adds to, and that None empties, as on an `HGraph`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, graph: Styled, owner: type | None = None) -> dict[str, Any]:
        return graph._styles[self._name] if graph is not None else self

    def __set__(self, graph: Styled, style: dict[str, Any] | None) -> None:
        if style is None:
            graph._styles[self._name] = {}
        elif isinstance(style, dict):
            graph._styles[self._name].update(style)
        else:
            raise GraphError(f"{self._name} must be a dict or None, not {type(style).__name__}")


class Styled:
    """The drawing half of `Graph`."""

    style = _StyleTable()
    vstyle = _StyleTable()
    estyle = _StyleTable()

    def render(
        self,
        *,
        filename: str | PathLike[str] = "graph.svg",
        format: str = "svg",
        pipe: bool = False,
        vs: Iterable[int] | None = None,
        induced: bool = True,
        gstyle: dict[str, Any] | None = None,
        vstyle: dict[str, Any] | None = None,
        estyle: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> Any:
        """Draw the vertices `vs` (all by default) and, if `induced`, the edges among them.

        Gives the name of the file written or, with `pipe`, the picture's bytes. The styles given
        add to the graph's own. The further options are `engine` and, with `pipe`, `encoding`.
        """
        from loom.view.dot import to_dot
        from loom.view.layout import lay_out
        from loom.view.show import write
        from loom.view.state import State

        engine, encoding = kwargs.pop("engine", None), kwargs.pop("encoding", None)
        if kwargs:
            raise ArgumentError(f"render has no option {next(iter(kwargs))!r}")
        drawing = self._drawing(vs=vs, induced=induced, gstyle=gstyle, vstyle=vstyle, estyle=estyle)
        picture = lay_out(to_dot(State("", drawing)), format, engine or "dot")
        if pipe:
            return picture.decode(encoding) if encoding else picture
        return str(write(picture, f"{fspath(filename).removesuffix(f'.{format}')}.{format}"))

    def view(
        self: Any,
        host: str = "127.0.0.1",
        port: int | str = "8888",
        viewer: Any = None,
        **kwargs: Any,
    ) -> Path | None:
        """Show the graph in a notebook or a browser, or add it to `viewer`, a `WebView`.

        Takes `title`, `path` to only write the page, and `render`'s choice of vertices and styles.
        The page is a file and nothing is served, so `host` and `port` have no effect.
        """
        from loom.view.scenes import PAGE_ELEMENTS, opening
        from loom.view.show import show
        from loom.view.state import State

        if viewer is not None:
            viewer.add_graph(self, **kwargs)
            return None
        title, path = kwargs.pop("title", ""), kwargs.pop("path", None)
        if kwargs.get("vs") is None:
            own = self._host_type(self)
            kwargs["vs"] = sorted(opening(own, map(int, own.store.vertex_ids()), PAGE_ELEMENTS))
        return show([State(title, self._drawing(**kwargs))], path)

    def _drawing(self: Any, **options: Any) -> Drawing:
        return drawing_of(self, self._overlay.props, **options)

    def _reset_styles(self) -> None:
        self._styles: dict[str, dict[str, Any]] = {
            "style": {"layout": "dot", "rankdir": "TD"},
            "vstyle": {
                "shape": "Mrecord",
                "style": "filled",
                "fillcolor": "#99CCFF",
                "label": _label_with_id,
            },
            "estyle": {"color": "#777777", "arrowhead": "open"},
        }


def drawing_of(
    graph: Any,
    props: Callable[[Any], Mapping[Any, Any]],
    *,
    vs: Iterable[int] | None = None,
    induced: bool = True,
    gstyle: dict[str, Any] | None = None,
    vstyle: dict[str, Any] | None = None,
    estyle: dict[str, Any] | None = None,
) -> Drawing:
    """What `render` draws of a graph of either kind."""
    from loom.view.draw import draw

    vertices = dict.fromkeys(graph.vertices if vs is None else map(int, vs))
    graph.check_vx(list(vertices), verify=True)
    edges = [(s, t) for s in vertices if induced for t in graph.out_vx(s) if t in vertices]
    return draw(
        graph,
        [*vertices, *edges],
        props,
        graph.in_vx,
        total=graph.num_vx,
        overrides=(gstyle, vstyle, estyle),
        forgiving=False,
    )


def copy_styles(source: Any, target: Any) -> None:
    """Give one graph, of either kind, the styles of another."""
    for name in ("style", "vstyle", "estyle"):
        setattr(target, name, None)
        setattr(target, name, dict(getattr(source, name)))


def _label_with_id(graph: Any, vertex: int) -> str:
    return str(vertex)

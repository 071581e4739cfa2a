"""Plain snapshot data to DOT, SVG and a self-contained HTML page. Private."""

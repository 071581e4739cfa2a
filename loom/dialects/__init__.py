"""Graph IRs for particular fields, each written on Loom's public API alone."""

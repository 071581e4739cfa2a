"""LLVM IR as a graph."""

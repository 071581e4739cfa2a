"""Finds the patterns of operators that stored graphs have most often."""

"""Rule files, terms and expressions: from text to syntax that is checked and free of any graph."""

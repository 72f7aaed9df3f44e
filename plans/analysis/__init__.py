"""Analysis: from templates to checks, from measurements to verdicts."""

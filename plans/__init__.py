"""Pure decisions: manifests, revisions, strategies, verdicts and diffs. No I/O, no clock."""

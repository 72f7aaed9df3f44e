"""From a source to desired state: fetching, scoping, pruning and reporting."""

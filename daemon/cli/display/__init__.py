"""How sources and Rollouts look in a terminal and in a pipe."""

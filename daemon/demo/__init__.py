"""The demo: a release and a rollback on the sandbox, with real requests throughout."""

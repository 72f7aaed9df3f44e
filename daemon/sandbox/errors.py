class SandboxError(Exception):
    """The sandbox cannot be set up. The message is for the person who asked for it."""

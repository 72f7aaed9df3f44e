"""What `weighbridge install` and `weighbridge schema` print."""


class NotInstallable(Exception):
    """The options or the settings would give a daemon that cannot work. The message says why."""

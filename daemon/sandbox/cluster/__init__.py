"""The real control plane, its users and its third-party kinds."""

"""Reading, watching and writing the Kubernetes API."""

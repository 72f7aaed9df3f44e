"""What operators do, through the Kubernetes API, so that its RBAC and audit log apply."""

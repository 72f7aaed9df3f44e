"""Folders that a program turns into manifests: kustomizations and Helm charts."""

"""Pods and their revisions: ids, templates, ReplicaSets and what is observed of them."""

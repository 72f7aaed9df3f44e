"""Labels and annotations stored on cluster objects. Their names never change."""

# The revision of a pod. Argo Rollouts' name, which users' queries already use.
REVISION = "rollouts-pod-template-hash"
# Shared by the arms of one experiment, so that one Service can select them all.
EXPERIMENT = "weighbridge.dev/experiment"
# On every object that Weighbridge creates or applies.
MANAGED = "weighbridge.dev/managed"

# Annotations.
SOURCE = "weighbridge.dev/source"
ROLLOUT = "weighbridge.dev/rollout"
FIELDS = "weighbridge.dev/fields"

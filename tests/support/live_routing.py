"""A router's objects on the sandbox, written the way that the daemon writes them."""

from plans import diff
from plans.objects import key_of
from plans.workspace import FixedObjects, Workspace


class LiveRouting:
    def __init__(self, client, router, git, versions=None):
        self.client = client
        self.router = router
        self.git = {key_of(obj): obj for obj in git}
        self.versions = versions
        self.live = {key: client.create(diff.applied(obj, None)) for key, obj in self.git.items()}

    def refresh(self):
        self.live = {key: self.client.get(key, obj["apiVersion"]) for key, obj in self.live.items()}
        return list(self.live.values())

    def write(self, split):
        """Lay Git and then the split over the live objects. Returns the changes that were sent."""
        wanted = {key: diff.applied(obj, self.live[key]) for key, obj in self.git.items()}
        workspace = Workspace(FixedObjects((self.live | wanted).values(), self.versions))
        self.router.write(split, workspace)
        wanted |= workspace.edited
        wanted |= {
            key: diff.applied(obj, self.live.get(key)) for key, obj in workspace.made.items()
        }
        changes = []
        for key in self.live.keys() - wanted.keys():
            self.client.delete(key)
            del self.live[key]
            changes.append(("delete", key))
        for key, obj in wanted.items():
            if key not in self.live:
                self.live[key] = self.client.create(obj)
                changes.append(("create", key))
            elif operations := diff.patch(self.live[key], obj):
                self.live[key] = self.client.patch(key, operations, api_version=obj["apiVersion"])
                changes.append((operations, key))
        return changes

"""What the scenarios need to know about one real router."""

from contextlib import ExitStack, contextmanager
from signal import SIGCONT, SIGSTOP
from types import MappingProxyType

from daemon.sandbox.traffic.load import Load
from tests.support import workloads


class Adapter:
    """One router in one setup. It has a sandbox to itself, and serves one namespace at a time."""

    # The tests' id.
    name = ""
    # The environment variables that give its programs' paths. Without one, it is skipped.
    needs = ()
    # The scenarios that it cannot do, each with the reason. A scenario is a test without `test_`.
    cannot = MappingProxyType({})
    # It picks a backend for each request by chance, and not in turn.
    picks_by_chance = False
    # It checks pods by itself, and sends no request to one that fails.
    checks_health = False
    # It sends requests to a deleted pod until that has stopped.
    uses_terminating_pods = False
    # What its witnesses give.
    proof = "programmed"
    # Those of Kubernetes that it needs, and that the sandbox does not otherwise run.
    extra_controllers = ()

    def __init__(self, sandbox, paths):
        self.sandbox = sandbox
        # By environment variable.
        self.paths = paths
        # Unwound after the last scenario.
        self.cleanup = ExitStack()

    def start(self):
        """Start the router, and return once it is ready."""
        raise NotImplementedError

    def prepare(self, team):
        """Before each scenario. `team.cleanup` is unwound after it."""

    def routing(self, namespace):
        """The Rollout's `trafficRouting`."""
        raise NotImplementedError

    def routes(self, namespace, first, second):
        """The user's routes for a split of two Services, with everything on the first."""
        raise NotImplementedError

    def plain_routes(self, namespace, service):
        """The user's routes to one Service, for blue-green."""
        raise NotImplementedError

    def service(self, name):
        return workloads.service(name)

    def adjust(self, rollout):
        """Edit a Rollout in place before it is committed."""

    def settings(self, namespace):
        """Arguments for `Team.start`: `witnesses`, and any other setting or `env`."""
        raise NotImplementedError

    def url(self, namespace):
        raise NotImplementedError

    def load(self, namespace, **options):
        """Requests as the application's clients send them."""
        return Load(self.url(namespace), namespace, **options)

    def wait_until_known(self, namespace):
        """After a first deploy with no router, where the witness cannot tell that it must wait."""

    def frozen(self):
        """A context in which the proxy serves on, but learns of no change."""
        raise NotImplementedError

    def failing_checks(self, namespace, version):
        """With `checks_health`: a context in which that version's pods fail the router's check."""
        raise NotImplementedError


@contextmanager
def stopped(*processes):
    """Within this block the processes do not run."""
    for process in processes:
        process.child.send_signal(SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            process.child.send_signal(SIGCONT)

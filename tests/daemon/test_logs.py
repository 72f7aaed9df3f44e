import json
import subprocess
import sys

PROGRAM = """
import logging, threading, warnings
from daemon.logs import configure_logs

def fail(message):
    raise ValueError(message)

configure_logs(as_json=True, verbose=True)
secret = "hunter" + "2-and-more"
logging.getLogger("botocore").debug("sending %s", secret)
logging.getLogger("urllib3.connectionpool").warning("retrying /hooks/%s", secret)
logging.getLogger("apprise").error("cannot parse %s", secret)
logging.getLogger("library").warning("two\\nlines, from https://me:%s@git.example.com/x", secret)
warnings.warn("old")
thread = threading.Thread(target=fail, args=[f"slack://host/{secret}?key={secret}"])
thread.start()
thread.join()
fail(f"bad header 'Bearer {secret}'")
"""


def test_libraries_warnings_and_tracebacks_are_json_without_credentials():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    library, warning, in_thread, in_main = map(json.loads, done.stderr.splitlines())
    assert library["event"] == "two\nlines, from https://git.example.com"
    assert (library["logger"], library["level"]) == ("library", "warning")
    assert "UserWarning: old" in warning["event"]
    assert in_thread["exception"].endswith("ValueError: slack://host")
    assert in_main["exception"].startswith("Traceback")
    assert "hunter2" not in done.stderr

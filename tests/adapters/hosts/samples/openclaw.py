from tests.adapters.hosts.openclaw.hosts import Host
from tests.adapters.hosts.samples.story import COMMAND, FILE, OUTPUT, REPLY, REQUEST

THREAD = "agent:ada:main"


def write_history(folder):
    host = Host(folder / "state", "sqlite")
    chat = host.session("ada:main")
    chat.hears(REQUEST)
    chat.calls("edit", {"path": FILE}, changed=True)
    chat.calls("exec", {"command": COMMAND}, exitCode=1, aggregated=OUTPUT)
    chat.says(REPLY)
    host.stop()
    return host.state

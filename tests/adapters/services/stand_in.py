"""Stands in for systemctl, journalctl, launchctl and schtasks: it really runs a unit's command.

It is started for every call, so the slower modules are imported only where they are used.
"""

import json
import os
import re
import signal
import sys
import time
from pathlib import Path

TASK = "{http://schemas.microsoft.com/windows/2004/02/mit/task}"


def systemd_command(unit):
    """By the rules of systemd.syntax(7), systemd.unit(5) and systemd.service(5)."""
    line = re.sub("%(.)", _undoubled, re.search("^ExecStart=(.*)", unit, re.M)[1])
    words = []
    for quoted, bare in re.findall(r'"((?:\\.|[^"\\])*)"|(\S+)', line):
        word = re.sub(r"\\(.)", lambda m: {"n": "\n", "t": "\t"}.get(m[1], m[1]), quoted or bare)
        assert bare != ";"
        words.append(re.sub(r"\$(.?)", _undoubled, word))
    return words


def _undoubled(found):
    assert found[1] == found[0][0], f"{found[0]} would be expanded"
    return found[1]


def task_command(task):
    """By the rules of Microsoft's C runtime."""
    from xml.etree import ElementTree

    action = ElementTree.fromstring(task).find(f"{TASK}Actions/{TASK}Exec")
    line = f"{action.findtext(f'{TASK}Command')} {action.findtext(f'{TASK}Arguments')}"
    assert not re.search(r"%.*%|\$\(", line), "it would be expanded"
    words, is_quoted = [""], False
    for slashes, quote, other in re.findall(r'(\\*)(")|(.)', line, re.S):
        if quote:
            words[-1] += "\\" * (len(slashes) // 2) + '"' * (len(slashes) % 2)
            is_quoted ^= len(slashes) % 2 == 0
        elif other in " \t" and not is_quoted:
            words.append("")
        else:
            words[-1] += other
    return words


class Job:
    def __init__(self, name):
        folder = Path(os.environ["STAND_IN"])
        self.pid_file, self.log, self.task = (folder / f"{name}.{e}" for e in ("pid", "log", "xml"))

    def pid(self):
        try:
            pid = int(self.pid_file.read_text())
            return pid if ") Z " not in Path(f"/proc/{pid}/stat").read_text() else 0
        except OSError:
            return 0

    def start(self, command):
        import subprocess

        if not self.pid():
            with self.log.open("ab") as log:
                options = {"stdout": log, "stderr": log, "start_new_session": True}
                process = subprocess.Popen(command, env={}, cwd="/", **options)
            self.pid_file.write_text(str(process.pid))

    def stop(self):
        if pid := self.pid():
            os.kill(pid, signal.SIGTERM)
        while self.pid():
            time.sleep(0.01)
        self.pid_file.unlink(missing_ok=True)


def systemctl(user, verb, *words):
    assert user == "--user"
    if verb == "daemon-reload":
        return
    job, unit = Job(words[-1]), Path(os.environ["XDG_CONFIG_HOME"], "systemd/user", words[-1])
    if verb == "show":
        active = "active" if job.pid() else "activating" if job.pid_file.exists() else "inactive"
        print(f"MainPID={job.pid()}\nActiveState={active}")
        print(f"LoadState={'loaded' if unit.exists() else 'not-found'}")
    elif not unit.exists():
        sys.exit(f"Unit {unit.name} not found.")
    elif verb == "start":
        job.start(systemd_command(unit.read_text()))
    elif verb == "stop":
        job.stop()
    else:
        assert verb in ("enable", "disable", "reset-failed")


def journalctl(identifier, _either, _unit, lines, *_):
    log = (
        Job(f"{identifier.removeprefix('SYSLOG_IDENTIFIER=')}.service").log.read_text().splitlines()
    )
    print(*log[-int(lines.removeprefix("--lines=")) :], sep="\n")


def launchctl(verb, target, path=None):
    if verb == "bootstrap":
        import plistlib

        agent = plistlib.loads(Path(path).read_bytes())
        return Job(agent["Label"]).start(agent["ProgramArguments"])
    job = Job(target.removeprefix(f"gui/{os.getuid()}/"))
    if verb != "enable" and not job.pid_file.exists():
        sys.exit("Could not find service")
    if verb == "print":
        state = f"state = running\n\tpid = {job.pid()}" if job.pid() else "last exit code = 1"
        print(f"{target} = {{\n\t{state}\n}}")
    return job.stop() if verb == "bootout" else None


def schtasks(verb, _, name, *words):
    job = Job(name)
    if verb == "/Create":
        job.task.write_bytes(Path(words[words.index("/XML") + 1]).read_bytes())
    elif not job.task.exists():
        sys.exit("ERROR: The system cannot find the file specified.")
    elif verb == "/Run":
        job.start(task_command(job.task.read_bytes()))
    elif verb == "/Delete":
        job.task.unlink()
    else:
        assert verb == "/Query"


if __name__ == "__main__":
    with Path(os.environ["STAND_IN"], "calls").open("a") as calls:
        print(json.dumps(sys.argv[1:]), file=calls)
    globals()[sys.argv[1]](*sys.argv[2:])

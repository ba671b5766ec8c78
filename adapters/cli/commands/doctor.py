"""`reactor doctor`."""

from collections import Counter
from pathlib import Path

from adapters.cli.arguments import CommonArguments, option
from adapters.cli.dispatch import parse_command
from adapters.cli.process import start_logs_if_used
from adapters.doctor.examine import examine
from adapters.present.words import counted
from adapters.terminal.output import Style, one_line, paragraph, print_json, say
from reactor.home import Home

_STYLES: dict[str, Style] = {"ok": "green", "warning": "yellow", "fault": "red"}


class _Arguments(CommonArguments):
    epilog = "It changes nothing, and runs no agent or check. Exits 1 on a fault."

    policy: Path | None = option("FILE", Path, "default: reactor.toml in the home")


def run(arguments: _Arguments) -> int:
    start_logs_if_used()
    findings = examine(Home(), arguments.policy, arguments.nats, arguments.space, parse_command)
    counts = Counter(finding.status for finding in findings)
    if arguments.json:
        print_json({"status": "fault" if counts["fault"] else "ok", "findings": findings})
    else:
        room = max(len(one_line(finding.check)) for finding in findings)
        for finding in findings:
            status = (f"{finding.status:9}", _STYLES[finding.status])
            say(status, (f"{one_line(finding.check):{room + 2}}", "bold"), one_line(finding.detail))
            if finding.remedy:
                paragraph(one_line(finding.remedy), lead=f"{'':{room + 11}}→ ")
        say(f"\n{counted(counts['fault'], 'fault')}, {counted(counts['warning'], 'warning')}.")
    return int(counts["fault"] > 0)

"""Claude Code as the agent of a duty loop."""

from msgspec.structs import replace

from adapters.hosts.runner import HostRunner
from signalstream.signals import Usage


class ClaudeCodeRunner(HostRunner):
    def command(self, conversation: str | None) -> list[str]:
        has_mode = self._has_option("--permission-mode")
        mode = [] if has_mode else ["--permission-mode", "acceptEdits"]
        rules = [f"--allowedTools=Bash({c}{more})" for c in self._checks for more in ("", " *")]
        resume = ["--resume", conversation] if conversation else []
        stream = ["--print", "--output-format", "stream-json", "--verbose"]
        return [*self._arguments, *stream, *mode, *rules, *resume]

    def is_running_total(self, given: Usage) -> bool:
        return given.usd is not None

    def own_share(self, given: Usage, before: Usage | None) -> Usage:
        return (
            given if given.usd is None else replace(given, usd=given.since(before).usd or given.usd)
        )

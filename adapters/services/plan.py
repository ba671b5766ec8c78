"""From a resident command's words to the service that runs it, refusing what could not run."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from adapters.hosts.host import Program
from adapters.hosts.programs import program_of
from adapters.hosts.registry import programs
from adapters.services.service import REACTOR, name_for
from duty_loop.runners import Command
from reactor.home import Home, given_endpoint
from reactor.policy.file import load_policy_file
from reactor.policy.runners import TOKEN_ENV, HostJudgeSetup
from signalstream.errors import BadInput

RESIDENTS = ("up", "duty", "follow")

_CARRIED = re.compile(
    r"PATH|LANG|LC_ALL|TZ|XDG_(CACHE|CONFIG|DATA|STATE)_HOME|SSL_CERT_(FILE|DIR)"
    r"|(?i:(HTTPS?|ALL|NO)_PROXY)|REACTOR_(?!HOME$|DEBUG$)\w+"
)
_KEY = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS")
_DESTINATION = re.compile(
    r"_(UR[LI]|BASE|ENDPOINT|HOST|PORT|SERVER|REGION|LOCATION|API_(TYPE|VERSION)|DEPLOYMENT|RESOURCE"
    r"|ORG|ORGANIZATION|PROJECT|HEADERS|USE_(VERTEX(AI)?|BEDROCK|FOUNDRY))(_|$)"
)
_ALSO_CALLED = {
    "API": "BASE",
    "CLAUDE": "ANTHROPIC",
    "ANTHROPIC": "CLAUDE",
    "CODEX": "OPENAI",
    "GEMINI": "GOOGLE",
    "GITHUB": "GH",
    "HUGGINGFACE": "HF",
}
_FILE = re.compile(
    r"REACTOR_NATS_(CREDS|CA|CERT|KEY)|SSL_CERT_FILE|NODE_EXTRA_CA_CERTS|CODEX_CA_CERTIFICATE"
)
# XML can hold none of these, and a lone surrogate is a byte that was not UTF-8.
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def default_name(command: str, given: Any) -> str:
    if command == "duty":
        return name_for(command, given.agent, given.agent)
    if command == "follow":
        path = Path(given.path).resolve()
        return name_for(command, path.name, str(path))
    return REACTOR


def check_words(words: Iterable[str], given: Any) -> None:
    for word in words:
        if _UNWRITABLE.search(word):
            raise BadInput(
                f"{word!a} holds a control character or is not UTF-8, and no unit can hold that. "
                "Rename it, or put the command in a script."
            )
    if "@" in (given.nats or ""):
        raise BadInput(
            "--nats carries a credential, which would stand in the unit for others to read. "
            "Export the URL as REACTOR_NATS, and leave out --nats."
        )
    if getattr(given, "once", False) or getattr(given, "dry_run", False):
        raise BadInput("A service keeps running, so leave out --once and --dry-run.")


def needed_variables(command: str, given: Any, home: Home) -> list[str]:
    """The names of its keys. Raises BadInput for what would only fail again at every restart."""
    given_endpoint(given.nats)
    path = getattr(given, "policy", None)
    file = load_policy_file(path or home.policy_file, required=bool(path))
    if command == "follow":
        if not Path(given.path).exists():
            raise BadInput(f"Cannot follow {given.path}: it does not exist. Check the path.")
        return [TOKEN_ENV] if given.gateway and TOKEN_ENV in os.environ else []
    names: list[str | None] = []
    if isinstance(judge := file.judge, HostJudgeSetup):
        names += _variables_of(programs()[judge.host])
    elif judge:
        names.append(judge.key_env)
    if command == "duty":
        setup = file.setup(given.agent).overridden(given.host, given.program)
        workspace = given.workspace or setup.workspace
        if workspace and not workspace.is_dir():
            raise BadInput(f"The workspace {workspace} is not a folder. Create it first.")
        if setup.host:
            hosted = program_of(setup.host, setup.host_arguments, workspace)
            Command([hosted.name])
            names += _variables_of(hosted)
        elif setup.runner:
            Command(setup.runner, workspace)
        elif setup.models or setup.openclaw:
            names += [model.key_env for model in setup.models]
            token = setup.openclaw.token_env if setup.openclaw else None
            # A gateway may need no token, so the default variable may be unset.
            names += [token] if token != TOKEN_ENV or token in os.environ else []
        else:
            raise BadInput(
                "No command was given. Add `-- COMMAND`, or --host, or set `runner`, `host`, "
                f"`primary` or `openclaw` under [agents.{given.agent}] "
                f"in {path or home.policy_file}."
            )
    return [name for name in names if name]


def _variables_of(program: Program) -> list[str]:
    pattern = program.variables
    return [name for name, value in os.environ.items() if value and re.fullmatch(pattern, name)]


def _destinations(keys: list[str]) -> set[str]:
    """Without ACME_BASE_URL, a gateway's ACME_API_KEY would be sent to Acme itself."""
    providers = {key.partition("_")[0] for key in keys if _KEY.search(key)}
    providers |= {_ALSO_CALLED[name] for name in providers & _ALSO_CALLED.keys()}
    return {
        name
        for name in os.environ
        if _DESTINATION.search(name) and not providers.isdisjoint(name.split("_"))
    }


def environment_for(needed: list[str]) -> dict[str, str]:
    """A manager gives a service none of the shell's variables, so these are saved for it."""
    for name in needed:
        if "=" in name:
            raise BadInput("--env takes a variable's name, and reads its value from this shell.")
        if not os.environ.get(name):
            raise BadInput(f"The service needs {name}, which is not set. Export it, and try again.")
    names = {*needed, *_destinations(needed)}
    return {
        name: str(Path(value).expanduser().absolute()) if value and _FILE.fullmatch(name) else value
        for name, value in sorted(os.environ.items())
        if name in names or _CARRIED.fullmatch(name)
    }

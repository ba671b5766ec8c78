"""A real OpenClaw gateway in a folder of its own, with all that calls out switched off."""

import asyncio
import json
import secrets
import socket
import subprocess
import uuid

import httpx

from adapters.hosts.openclaw.gateway.address import gateway_address
from adapters.hosts.openclaw.gateway.connection import READ, WRITE, connected
from tests.openclaw_real.install import NODE, OPENCLAW
from tests.support.cli import REACTOR, until

AGENTS = ("planner", "builder")


class Host:
    def __init__(self, folder, model):
        self.folder, self.model = folder, model
        self.state = folder / "state"
        self.mcp_home = folder / "mcp-home"
        self.token = secrets.token_hex(16)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"ws://127.0.0.1:{self.port}"
        for path in (self.state, self.mcp_home, folder / "tmp", *map(self.workspace, AGENTS)):
            path.mkdir(parents=True)
        (self.state / "openclaw.json").write_text(json.dumps(self._settings()))

    def workspace(self, agent):
        return self.folder / "workspaces" / agent

    def start(self):
        environment = {
            "PATH": f"{NODE.parent}:/usr/bin:/bin",
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder / "tmp"),
            "OPENCLAW_STATE_DIR": str(self.state),
            "OPENCLAW_EXEC_SHELL_SNAPSHOT": "0",
            "DO_NOT_TRACK": "1",
        }
        for switch in ("OFFLINE", "NO_AUTO_UPDATE", "DISABLE_BONJOUR", "NO_RESPAWN"):
            environment[f"OPENCLAW_{switch}"] = "1"
        with (self.folder / "output.txt").open("a") as output:
            self._process = subprocess.Popen(
                [NODE, OPENCLAW, "gateway", "run"],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        with httpx.Client(trust_env=False, timeout=30) as http:
            until(lambda: self._is_ready(http), seconds=300)

    def stop(self):
        self._process.terminate()
        try:
            self._process.wait(30)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def call(self, method, **params):
        async def once():
            address = gateway_address(self.url, self.token)
            async with connected(address, self.token, [READ, WRITE]) as gateway:
                return await gateway.call(method, params, patience=200)

        return asyncio.run(once())

    def tell(self, session, text):
        """A person's message, and OpenClaw's own record of how the turn ended."""
        key = uuid.uuid4().hex
        self.call("agent", sessionKey=session, message=text, idempotencyKey=key)
        end = self.call("agent.wait", runId=key, timeoutMs=180_000)
        assert end["status"] == "ok", end
        return end

    def prompts(self, session):
        messages = self.call("sessions.get", key=session)["messages"]
        return [message for message in messages if message["role"] == "user"]

    def sessions(self):
        return {session["key"] for session in self.call("sessions.list")["sessions"]}

    def _is_ready(self, http):
        assert self._process.poll() is None, (self.folder / "output.txt").read_text()
        try:
            return http.get(f"http://127.0.0.1:{self.port}/readyz").is_success
        except httpx.TransportError:
            return False

    def _settings(self):
        off = {"enabled": False}
        provider = {"api": "openai-completions", "baseUrl": self.model.url, "apiKey": "unused"}
        provider["models"] = [{"id": "scripted", "name": "scripted", "contextWindow": 200_000}]
        mcp = {"command": REACTOR[0], "args": [*REACTOR[1:], "mcp", "--agent", "builder"]}
        return dict.fromkeys(("telemetry", "plugins", "cron", "browser"), off) | {
            "update": {"checkOnStart": False, "auto": off},
            "discovery": {"mdns": {"mode": "off"}},
            "logging": {"file": str(self.folder / "openclaw.log")},
            "gateway": {
                "mode": "local",
                "bind": "loopback",
                "port": self.port,
                "auth": {"mode": "token", "token": self.token},
                "controlUi": off,
                "tailscale": {"mode": "off"},
            },
            "models": {"mode": "replace", "catalogRefresh": off, "providers": {"test": provider}},
            "agents": {
                "ownership": "explicit",
                "defaults": {
                    "model": "test/scripted",
                    "skipBootstrap": True,
                    "heartbeat": {"every": "0m"},
                },
                "entries": {agent: {"workspace": str(self.workspace(agent))} for agent in AGENTS},
            },
            "tools": {"profile": "coding", "deny": ["group:web"]},
            "mcp": {"servers": {"reactor": mcp | {"env": {"REACTOR_HOME": str(self.mcp_home)}}}},
        }

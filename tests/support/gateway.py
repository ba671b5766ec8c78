"""A stand-in for OpenClaw's gateway, on loopback, that answers as 2026.9.6 does."""

import asyncio
import base64
import contextlib
import json

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

from adapters.hosts.openclaw.gateway.probe import listen
from reactor.tasks import Tasks

TOKEN = "the-stand-in-token"


class Refuse(Exception):
    def __init__(self, message, code="INVALID_REQUEST"):
        self.error = {"code": "INVALID_REQUEST", "message": message, "details": {"code": code}}


def tool_result(tool, **details):
    return {"role": "toolResult", "toolName": tool, "isError": False, "details": details}


def said(text):
    return {"role": "assistant", "content": [{"type": "text", "text": text}], "stopReason": "stop"}


class StandInGateway:
    def __init__(self):
        self.protocol, self.boot, self.port = 4, "first", 0
        self.grants = lambda hello: hello["scopes"]
        self.calls, self.messages = [], []
        self.turn = [said("The answer is 42.")]
        self.end = None
        """How `agent.wait` answers, if not with the turn's last text."""
        self.may_end = asyncio.Event()
        self.may_end.set()

    async def start(self, **options):
        self._server = await serve(self._serve, "127.0.0.1", self.port, **options)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"ws://127.0.0.1:{self.port}"

    async def stop(self):
        self._server.close()
        await self._server.wait_closed()

    async def announce(self, event):
        for socket in self._server.connections:
            await socket.send(json.dumps({"type": "event", "event": event, "payload": {}}))

    def received(self, method):
        return [params for name, params in self.calls if name == method]

    async def _serve(self, socket):
        challenge = {"event": "connect.challenge", "payload": {"nonce": "n", "ts": 7}}
        with contextlib.suppress(ConnectionClosed):
            await socket.send(json.dumps({"type": "event", **challenge}))
            async for text in socket:
                request = json.loads(text)
                self.calls.append((request["method"], request["params"]))
                method = getattr(self, request["method"].replace(".", "_"), lambda _: {})
                try:
                    answer = {"ok": True, "payload": method(request["params"])}
                except Refuse as refusal:
                    answer = {"ok": False, "error": refusal.error}
                await socket.send(json.dumps({"type": "res", "id": request["id"], **answer}))

    def connect(self, hello):
        token = hello.get("auth", {}).get("token")
        if token != TOKEN:
            raise Refuse(f"unauthorized: token mismatch ({token})", "AUTH_TOKEN_MISMATCH")
        if device := hello.get("device"):
            scopes, platform = ",".join(hello["scopes"]), hello["client"]["platform"]
            signed = f"v3|{device['id']}|cli|cli|operator|{scopes}|7|{TOKEN}|n|{platform}|"
            key, signature = (
                base64.urlsafe_b64decode(device[name] + "==") for name in ("publicKey", "signature")
            )
            Ed25519PublicKey.from_public_bytes(key).verify(signature, signed.encode())
        server = {"version": "2026.9.6" if self.protocol == 4 else "2026.3.28", "bootId": self.boot}
        return {"protocol": self.protocol, "server": server, "auth": {"scopes": self.grants(hello)}}

    def agent(self, request):
        run = request["idempotencyKey"]
        self.messages.append({"role": "user", "idempotencyKey": f"{run}:user"})
        self.messages += [message | {"__openclaw": {"runId": run}} for message in self.turn]
        return {"runId": run, "status": "accepted", "sessionKey": request["sessionKey"]}

    def agent_wait(self, request):
        if not self.may_end.is_set():
            return {"status": "timeout"}
        if self.end:
            return {"endedAt": 9} | self.end
        reply = {"disposition": "visible", "text": self.turn[-1]["content"][0]["text"][:100]}
        return {"status": "ok", "endedAt": 9, "terminalReply": reply}

    def sessions_get(self, request):
        return {"messages": self.messages[-request["limit"] :]}


@contextlib.asynccontextmanager
async def stand_in():
    gateway = StandInGateway()
    await gateway.start()
    try:
        yield gateway
    finally:
        await gateway.stop()


async def wakeups(url, token):
    """Yields at each wake-up of a subscription, and raises what ends it."""
    woken = asyncio.Event()
    async with Tasks() as tasks:
        tasks.spawn(listen(url, token, woken.set))
        while await tasks.run(woken.wait()):
            woken.clear()
            yield

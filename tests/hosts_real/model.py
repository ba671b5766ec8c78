"""A model that plays a list of moves, over Anthropic's API and over OpenAI's.

A move is a text to end the turn with, a (tool, input) to call, an HTTP status to fail with from
then on, or a function that makes one of those out of the request's text.
"""

import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"input_tokens": 1000, "output_tokens": 50}


def for_anthropic(move, request):
    head = {"id": secrets.token_hex(8), "type": "message", "role": "assistant", "content": []}
    if isinstance(move, str):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": move}
    else:
        block = {"type": "tool_use", "id": secrets.token_hex(8), "name": move[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(move[1])}
    stop = {"stop_reason": "end_turn" if isinstance(move, str) else "tool_use"}
    return {
        "message_start": {"message": head | {"model": request["model"], "usage": USAGE}},
        "content_block_start": {"index": 0, "content_block": block},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": stop, "usage": USAGE},
        "message_stop": {},
    }


def for_openai(move, request):
    name, item = {"id": secrets.token_hex(8)}, {"id": secrets.token_hex(8)}
    if isinstance(move, str):
        content = [{"type": "output_text", "text": move}]
        item |= {"type": "message", "role": "assistant", "content": content}
    else:
        script = f"text(await tools.{move[0]}({json.dumps(move[1])}))"
        item |= {"type": "custom_tool_call", "call_id": name["id"], "name": "exec", "input": script}
    return {
        "response.created": {"response": name},
        "response.output_item.done": {"output_index": 0, "item": item},
        "response.completed": {"response": name | {"usage": USAGE | {"total_tokens": 1050}}},
    }


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.moves, self.requests = f"http://127.0.0.1:{self.server_port}", [], []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_move(self, text):
        self.requests.append(text)
        if self.moves and isinstance(self.moves[0], int):
            return self.moves[0]
        move = self.moves.pop(0) if self.moves else "The script has run out."
        return move(text) if callable(move) else move


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        text = self.rfile.read(int(self.headers["content-length"])).decode()
        path, request = self.path.partition("?")[0], json.loads(text)
        play = {"/v1/messages": for_anthropic, "/v1/responses": for_openai}.get(path)
        is_aside = (
            play is for_anthropic and not request.get("tools") and "Signal Reactor" not in text
        )
        move = 404 if not play else "A title" if is_aside else self.server.next_move(text)
        if isinstance(move, int):
            kind = {401: "authentication_error", 429: "rate_limit_error"}.get(move, "api_error")
            status, form = move, "application/json"
            body = json.dumps({"type": "error", "error": {"type": kind, "message": "Scripted."}})
        else:
            status, form = 200, "text/event-stream"
            events = play(move, request).items()
            body = "".join(
                f"event: {k}\ndata: {json.dumps({'type': k} | v)}\n\n" for k, v in events
            )
        self.send_response(status)
        self.send_header("content-type", form)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

"""The local server's configuration file."""

# Left alone, the server caps its store at three quarters of the disk that is free when it starts,
# not counting what it already holds: a restart on a fuller disk would then refuse every write.
# This cap is out of reach, so the disk itself is the only limit.
_STORE_LIMIT_BYTES = 2**60


def render_config(token: str) -> str:
    """The settings for a server that runs inside its folder, so that no path needs quoting."""
    return f"""\
# Written by Signal Reactor at each start; edits are lost.
host: "127.0.0.1"
authorization {{
  token: "{token}"
  timeout: 10
}}
jetstream {{
  store_dir: "."
  max_file_store: {_STORE_LIMIT_BYTES}
  sync_interval: always
}}
"""

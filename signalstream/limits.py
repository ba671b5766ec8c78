"""What one entry may hold. The fold applies these, so lowering one would rewrite history."""

from typing import Annotated

from msgspec import Meta

# Half of a NATS server's default payload, so that any valid entry fits in a message.
MAX_ENTRY_BYTES = 512 * 1024
MAX_JSON_DEPTH = 64
MAX_RECIPIENTS = 256
MAX_NAME_LENGTH = 256
MAX_ORPHANS = 100_000

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
MAX_READ_BYTES = 4 * MAX_ENTRY_BYTES
"""Of an entry that is too large, a reader keeps no more than about this."""

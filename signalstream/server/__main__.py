"""`python -m signalstream.server` prints the path of `nats-server`, fetching it if needed."""

import sys

from signalstream.errors import ReactorError
from signalstream.server.binary import find_server

if __name__ == "__main__":
    try:
        print(find_server(lambda message: print(message, file=sys.stderr)))
    except ReactorError as error:
        sys.exit(str(error))

"""The vocabulary, its wire format, the JetStream log and the local server."""

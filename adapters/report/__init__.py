"""A readback as a document: Markdown, CSV, JSON and HTML, and the words that they share."""

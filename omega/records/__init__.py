"""How the record of a run is built, whether from a history or from a live stream. Pure."""

"""`reactor demo`: one story, played on the real stack."""

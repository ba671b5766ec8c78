"""What a terminal shows. Only `output` writes to one, and it lets no control through."""

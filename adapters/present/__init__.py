"""What people are shown: documents that are built once, and the formats that draw them."""

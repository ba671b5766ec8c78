"""Files of signals, as their producers save them."""

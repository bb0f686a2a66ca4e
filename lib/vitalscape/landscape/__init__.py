"""Minima, transition states, and what follows from them."""

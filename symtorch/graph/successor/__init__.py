"""Successor representations: exact, approximate and learned."""

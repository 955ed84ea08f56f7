"""Storing steps, and drawing minibatches from them."""

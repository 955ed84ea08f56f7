"""Plans, options and finite MDPs."""

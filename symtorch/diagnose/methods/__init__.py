"""The ways to set mapped transitions beside what the environment does; each is a `Comparer`."""

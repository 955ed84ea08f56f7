"""Reading a config, and building the environment, symmetry, graph and modules that it names."""

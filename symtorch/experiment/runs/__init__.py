"""One run: its folder, its runner, its logs and its checkpoints."""

"""One run: its config, task, folder, logs and files."""

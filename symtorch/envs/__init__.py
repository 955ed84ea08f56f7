"""Gymnasium environments. `import symtorch` registers them under `symtorch/`."""

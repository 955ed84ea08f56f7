"""Configs, run folders, TensorBoard, checkpoints, sweeps and reports."""

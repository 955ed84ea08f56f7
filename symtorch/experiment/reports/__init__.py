"""What is printed, tabulated and drawn."""

"""One symmetry in other libraries. Import the module for yours: each needs only its own library."""

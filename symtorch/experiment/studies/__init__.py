"""Many runs: sweeps, processes, Ray, and statistics over seeds."""

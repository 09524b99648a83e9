"""Benchmarks after TOWL, "Open-World Learning Without Labels" (Jafarzadeh et al.)."""

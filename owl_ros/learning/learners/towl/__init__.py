"""The seven learners of TOWL, "Open-World Learning Without Labels" (Jafarzadeh et al.)."""

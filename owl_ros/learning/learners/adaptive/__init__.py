"""`adaptive`, the default learner."""

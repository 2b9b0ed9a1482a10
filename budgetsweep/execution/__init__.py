"""Getting a learner's fits trained and stored, in this process or on Ray."""

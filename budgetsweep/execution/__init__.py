"""Getting planned fits trained and stored. `Session.fit` is the only way to fine-tune."""

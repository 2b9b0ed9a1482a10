"""The sweep config: its schema, and reading it from YAML."""

"""This package defines a sweep's config, reads it from YAML, and writes a first one."""

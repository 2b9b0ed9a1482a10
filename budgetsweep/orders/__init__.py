"""From evidence, which probes or fine-tunes give, to one purchase order."""

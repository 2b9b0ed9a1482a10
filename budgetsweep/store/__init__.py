"""The output folder or bucket, which is the only record of what is done."""

"""The store is a sweep's output folder or bucket, which is the only record of what is done."""

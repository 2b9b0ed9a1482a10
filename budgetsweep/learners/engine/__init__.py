"""Fine-tuning one model on one set of targets, as cheaply as it can be done."""

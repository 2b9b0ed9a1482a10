"""The short way from a pilot to a purchase: probes on a frozen encoder, and no Ray."""

"""A campaign is one folder that records a labelling job: its orders, rounds and deliveries."""

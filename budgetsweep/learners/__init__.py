"""This package holds the models and the ways to train them, behind one interface: `Learner`."""

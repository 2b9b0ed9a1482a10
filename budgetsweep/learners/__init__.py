"""Models and the ways to train them, behind one interface: `Learner`."""

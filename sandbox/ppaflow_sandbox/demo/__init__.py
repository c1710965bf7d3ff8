"""`make demo`: a tour with the simulator, or a look at a real PPA."""

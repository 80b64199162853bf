"""The evidence on which peak is generation 0, and the Markov chain that combines it."""

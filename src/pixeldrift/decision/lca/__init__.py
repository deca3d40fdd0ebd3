"""The leaky competing accumulator: its paths, a network that gives their distribution, and the model made of both."""

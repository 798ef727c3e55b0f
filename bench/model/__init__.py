"""The encoder, its feature cache, and the network on top."""

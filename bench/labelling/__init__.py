"""The labelling loop: asks a language model for votes, and chooses what the expert codes next."""

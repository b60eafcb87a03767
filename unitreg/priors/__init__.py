"""A prior on one number, and the quantity of a model that it is placed on."""

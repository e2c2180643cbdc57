"""A mixed load for half an hour, to see that nothing grows."""

"""One benchmark in each file."""
